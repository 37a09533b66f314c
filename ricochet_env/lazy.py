"""Package attributes that load on first use, so that an import stays quick and needs no extra."""

from collections.abc import Callable
from importlib import import_module
from typing import Any


def lazy_exports(
    package: dict[str, Any], modules: dict[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """`__getattr__` and `__dir__` for a package's globals. `modules` gives the module of each name."""

    def find(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {package['__name__']!r} has no attribute {name!r}")
        package[name] = getattr(import_module(f"{package['__name__']}.{modules[name]}"), name)
        return package[name]

    return find, lambda: sorted({*package, *modules})
