"""A user's code, named as `module:name` or `file.py:name`."""

import importlib
import inspect
import os
import re
import sys
from pathlib import Path
from typing import Any

from ricochet_env.rules import RicochetError

REFERENCE = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<attribute>\w+(?:\.\w+)*)")


def import_reference(field: str, reference: str) -> Any:
    """An attribute of a module that is installed, in the current folder, or given as a .py file."""
    module, _, attribute = reference.rpartition(":")
    file = Path(module) if module.endswith(".py") else None
    folder = str(file.parent.resolve()) if file else os.getcwd()
    if folder not in sys.path:
        sys.path.append(folder)  # Last, so that a stray file there cannot shadow a library.
    importlib.invalidate_caches()
    try:
        found = importlib.import_module(file.stem if file else module)
        if file and not file.samefile(found.__file__ or ""):
            raise ImportError(f"another module is named {file.stem}, so rename the file")
        for part in attribute.split("."):
            found = getattr(found, part)
    except (Exception, SystemExit) as error:
        problem = f"{type(error).__name__}: {error}"
        raise RicochetError(f"{field} {reference!r} cannot be loaded: {problem}") from error
    return found


def parameters_of(function: Any) -> dict[str, inspect.Parameter]:
    """Empty for what has no signature."""
    try:
        return dict(inspect.signature(function).parameters)
    except (TypeError, ValueError):
        return {}


def required_by(function: Any) -> list[str]:
    """The parameters that a call must give."""
    return [
        name
        for name, item in parameters_of(function).items()
        if item.default is item.empty and item.kind not in (item.VAR_POSITIONAL, item.VAR_KEYWORD)
    ]
