"""A clear message when an optional dependency is missing."""

from importlib.util import find_spec


class MissingExtraError(ImportError):
    """A feature needs an extra that is not installed."""


def require_extra(extra: str, *modules: str) -> None:
    """Raise unless the top-level modules that an extra brings are installed."""
    for module in modules:
        if find_spec(module) is None:
            raise MissingExtraError(
                f"this needs {module}, from the '{extra}' extra: "
                f'run pip install ".[{extra}]" in the ricochet-env checkout'
            )
