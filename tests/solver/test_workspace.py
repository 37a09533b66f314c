import ast
from pathlib import Path

import pytest

from ricochet_env import solver
from ricochet_env.solver.workspace import WORKSPACE

# These change their first argument.
WRITERS = {"poke", "fill", "fill_span", "copy_bits", "lower", "lower_cell", "quarter_unless"}
WRITERS |= {"bring_within_one", "lower_to_one_above"}


def parts_written(source):
    """The parts of `ws` that a module's functions write to, also through a local name."""
    written = set()
    for function in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.FunctionDef)):
        aliases, targets = {}, []

        def part_of(node, aliases=aliases):
            while isinstance(node, ast.Attribute | ast.Subscript):
                if isinstance(node, ast.Attribute) and ast.unparse(node.value) == "ws":
                    return node.attr
                node = node.value
            return aliases.get(getattr(node, "id", None))

        for node in ast.walk(function):
            if isinstance(node, ast.Assign):
                names, values = (getattr(side, "elts", [side]) for side in (node.targets[0], node.value))
                pairs = zip(names, values, strict=False)
                aliases |= {name.id: part_of(value) for name, value in pairs if isinstance(name, ast.Name)}
            elif isinstance(node, ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
                targets.append(node)
            elif isinstance(node, ast.Call) and ast.unparse(node.func) in WRITERS:
                targets.append(node.args[0])
        written |= set(map(part_of, targets))
    return written - {None}


@pytest.mark.parametrize(
    "file", sorted(Path(solver.__file__).parent.glob("*.py")), ids=lambda file: file.stem
)
def test_each_part_is_written_by_its_own_module_alone(file):
    assert parts_written(file.read_bytes()) == {file.stem} & set(WORKSPACE.names)
