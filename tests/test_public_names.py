"""What was released stays. To record additions, run `python tests/test_public_names.py`."""

import argparse
import inspect
import json
import re
from pathlib import Path
from pkgutil import resolve_name as locate

import gymnasium as gym

from ricochet_env.cli import COMMANDS, build_parser
from ricochet_env.cli.train import METHODS, Method
from ricochet_env.envs.settings import Settings

ROOT = Path(__file__).parents[1]
RECORD = ROOT / "tests/data/public_names.json"
API = (ROOT / "docs/api.md").read_text(encoding="utf-8")
ENVIRONMENT_METHODS = "action_masks", "q_values", "set_length_range", "set_level_weights", "set_puzzles"


def documented():
    """Each module of the API page, with the names that the first column shows of it."""
    sections = re.findall(r"^### `(\S+)`\n(.*?)(?=^#|\Z)", API, re.MULTILINE | re.DOTALL)
    return {
        f"{module}.{name}"
        for module, text in sections
        for cell in re.findall(r"^\| (`.*?) \|", text, re.MULTILINE)
        for name in re.findall(r"`([\w.]+)[(`]", cell)
    }


def parameters(function):
    """Each parameter with its position, if it has one, and whether it may be left out."""
    found = []
    for position, item in enumerate(inspect.signature(function).parameters.values()):
        found.append(item.name if item.kind == item.KEYWORD_ONLY else f"{position}:{item.name}")
        if item.default is not item.empty:
            found.append(f"{item.name}?")
    return found


def python_names():
    """Those on the page, with the methods of the environments."""
    for path in documented():
        value = locate(path)
        ours = getattr(value, "__module__", "").startswith("ricochet_")
        takes_arguments = ours and callable(value) and not issubclass_of(value, Exception)
        yield path, parameters(value) if takes_arguments else []
    for env in gym.make("RicochetRobots-Mini-v0").unwrapped, gym.make_vec("RicochetRobots-Mini-v0").unwrapped:
        for name in ENVIRONMENT_METHODS:
            yield f"{type(env).__name__}.{name}", parameters(getattr(env, name))


def issubclass_of(value, base):
    return inspect.isclass(value) and issubclass(value, base)


def flags(parser, path):
    yield path, [flag for action in parser._actions for flag in action.option_strings]
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            for name, child in action.choices.items():
                yield from flags(child, f"{path} {name}")


def public_names():
    names = dict(python_names())
    for command in COMMANDS:
        names |= {path: found for path, found in flags(build_parser(command), "ricochet") if command in path}
    for method in METHODS:
        names |= dict(flags(Method(method).parser(""), f"ricochet train {method}"))
    names["environment IDs"] = [name for name in gym.registry if name.startswith("RicochetRobots")]
    names["environment keywords"] = [
        f"{name}={default!r}" for name, default in Settings._field_defaults.items()
    ]
    return names


def test_nothing_public_is_lost_or_unrecorded():
    recorded, current = json.loads(RECORD.read_text()), public_names()
    lost = [
        (name, set(parts) - set(current.get(name, [])))
        for name, parts in recorded.items()
        if name not in current or not set(parts) <= set(current[name])
    ]
    assert not lost, "this breaks released programs"
    assert current == recorded, "record the additions"


def test_the_manual_and_our_methods_import_only_what_is_public():
    public = documented()
    public |= {path.rpartition(".")[0] for path in public}
    pages = [ROOT / "README.md", *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.py")]
    pages += (ROOT / f"agents/ricochet_agents/training/{name.replace('-', '_')}.py" for name in METHODS)
    texts = [page.read_text(encoding="utf-8") for page in pages]
    for notebook in ROOT.glob("notebooks/*.ipynb"):
        texts += ["".join(cell["source"]) for cell in json.loads(notebook.read_bytes())["cells"]]
    imports = re.findall(r"^ *from (ricochet_\S+) import (\([^)]*\)|[^#\n]*)", "\n".join(texts), re.MULTILINE)
    used = {f"{module}.{name}" for module, names in imports for name in re.findall(r"\w+", names)}
    assert len(used) > 50 and used - public == set()


def test_the_packages_export_what_the_page_shows():
    at_the_top = {path.removeprefix("ricochet_env.") for path in documented()}
    assert set(locate("ricochet_env").__all__) == {name for name in at_the_top if "." not in name}
    shown = {path.rpartition(".")[2] for path in documented()}
    for module in {path.rpartition(".")[0] for path in documented()}:
        assert set(getattr(locate(module), "__all__", ())) <= shown, module


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(parts)}" for name, parts in sorted(public_names().items()))
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
