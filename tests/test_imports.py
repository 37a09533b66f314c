import ast
import graphlib
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "ricochet_env"
ANYWHERE = {"jit", "rules", "files", "extras", "references"}
MAY_IMPORT = {
    "jit": set(),
    "rules": {"jit"},
    "solver": ANYWHERE,
    "sweeps": ANYWHERE,
    "puzzles": ANYWHERE
    | {"solver", "sweeps", "formats", "observations", "datasets"},  # to read label folders
    "formats": ANYWHERE,
    "render": ANYWHERE,
    "observations": ANYWHERE,
    "datasets": ANYWHERE | {"solver", "sweeps", "puzzles", "formats", "observations", "envs"},
    "envs": ANYWHERE | {"solver", "sweeps", "puzzles", "formats", "render", "observations"},
    "functional": ANYWHERE | {"solver", "puzzles", "observations", "envs", "render"},
    "language": ANYWHERE | {"solver", "puzzles", "render", "envs"},
    "table": ANYWHERE | {"solver", "render", "observations"},
    "terminal": ANYWHERE | {"solver", "render", "table"},
    "widget": ANYWHERE | {"solver", "render"},
}
# Only once they are called: `Sweep.mdp`, and whatever takes an agent's name, which only they can load.
MAY_CALL = {"sweeps": {"envs"}, "datasets": {"ricochet_agents"}, "widget": {"ricochet_agents"}}


def imported_parts(file, walk=ast.walk):
    for node in walk(ast.parse(file.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            assert not node.level, f"{file} has a relative import"
            names = [f"{node.module}.{alias.name}" for alias in node.names]
        else:
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        for package, _, rest in (name.partition(".") for name in names):
            if package.startswith("ricochet_"):
                yield rest.partition(".")[0] if package == "ricochet_env" else package


def test_every_package_has_a_place():
    assert {path.parent.name for path in PACKAGE.glob("*/__init__.py")} == {*MAY_IMPORT, "cli"}


@pytest.mark.parametrize("part", MAY_IMPORT)
def test_imports_point_one_way(part):
    for file in (PACKAGE / part).rglob("*.py"):
        allowed = MAY_IMPORT[part] | {part, "__version__"}
        assert set(imported_parts(file, ast.iter_child_nodes)) <= allowed, file
        assert set(imported_parts(file)) <= allowed | MAY_CALL.get(part, set()), file


def test_the_rules_have_no_circle_of_imports():
    modules = {file.stem: ast.parse(file.read_bytes()) for file in (PACKAGE / "rules").glob("[a-z]*.py")}
    imports = {
        name: {
            node.module.removeprefix("ricochet_env.rules.")
            for node in ast.walk(tree)
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ricochet_env.rules.")
        }
        for name, tree in modules.items()
    }
    assert set(graphlib.TopologicalSorter(imports).static_order()) == set(modules)


def test_importing_loads_no_extra_and_compiles_nothing():
    code = """
import sys
from numba.core import event
with event.install_recorder("numba:compile") as compiled:
    import ricochet_env, ricochet_agents, ricochet_env.solver, ricochet_env.functional
assert not compiled.buffer
assert not {"torch", "jax", "pettingzoo", "ray", "pyarrow", "textual", "PIL"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
