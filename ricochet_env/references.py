"""Importing what a user names as `module:name` or `file.py:name`. It runs that code, as an import does."""

import importlib
import os
import re
import sys
from pathlib import Path
from typing import Any

from ricochet_env.rules import RicochetError

_REFERENCE = re.compile(r"(?P<module>.+\.py|\w+(?:\.\w+)*):(?P<attribute>\w+(?:\.\w+)*)")


def is_reference(text: str) -> bool:
    """A file or folder of that name wins."""
    return _REFERENCE.fullmatch(text) is not None and not os.path.exists(text)


def import_reference(text: str, what: str) -> Any:
    """An attribute of a module that is installed, in the current folder, or given as a .py file."""
    module, _, attribute = text.rpartition(":")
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
        raise RicochetError(f"{what} {text!r} cannot be loaded: {type(error).__name__}: {error}") from error
    return found
