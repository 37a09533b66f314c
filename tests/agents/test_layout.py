import ast
import graphlib
from pathlib import Path

import ricochet_agents

PACKAGE = Path(ricochet_agents.__file__).parent


def test_imports_have_no_circle():
    files = {".".join(f.relative_to(PACKAGE.parent).with_suffix("").parts): f for f in PACKAGE.rglob("*.py")}
    files = {name.removesuffix(".__init__"): file for name, file in files.items()}
    imports = {name: set() for name in files}
    for name, file in files.items():
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("ricochet_agents"):
                for child in (f"{node.module}.{alias.name}" for alias in node.names):
                    imports[name].add(child if child in files else node.module)
    order = list(graphlib.TopologicalSorter(imports).static_order())
    assert set(order) == set(files)
    for name in (name for name in files if name.startswith("ricochet_agents.players")):
        assert not any(other.split(".")[1] in ("evaluation", "training") for other in imports[name]), name
    for name in (name for name in files if name.startswith("ricochet_agents.network")):
        assert not any(other.startswith("ricochet_agents.players") for other in imports[name]), name
