import ast
import graphlib
import json
import sys
from importlib import import_module
from pathlib import Path

import pytest

import ricochet_agents
from ricochet_agents.moved import MOVED

PACKAGE = Path(ricochet_agents.__file__).parent
RELEASED = json.loads((Path(__file__).parents[1] / "data/agents-modules-v1.json").read_text())


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_module_keeps_its_functions_and_classes(path):
    module = import_module(path)
    assert [name for name in RELEASED[path] if not hasattr(module, name)] == []
    assert sys.modules[module.__name__] is module and Path(module.__spec__.origin).is_file()


def test_imports_have_no_circle_and_use_no_old_path():
    files = {".".join(f.relative_to(PACKAGE.parent).with_suffix("").parts): f for f in PACKAGE.rglob("*.py")}
    files = {name.removesuffix(".__init__"): file for name, file in files.items()}
    imports = {name: set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ricochet_agents"):
                for child in (f"{node.module}.{alias.name}" for alias in node.names):
                    assert not {child.partition(".")[2], node.module.partition(".")[2]} & MOVED.keys(), name
                    imports[name].add(child if child in files else node.module)
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert set(order) == set(files)
    for name in (name for name in files if name.startswith("ricochet_agents.players")):
        assert not any(other.split(".")[1] in ("evaluation", "training") for other in imports[name]), name
