"""How this project compiles with Numba."""

import contextlib
import functools
import logging
import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

F = TypeVar("F", bound=Callable[..., Any])

_OUR_IMPORTS = re.compile(rb"^from (ricochet_\w+\.[\w.]+) import", re.MULTILINE)
_ENTRY_POINTS: dict[Any, Callable[..., Any]] = {}


@functools.cache
def _source_digest(module: str) -> int:
    """A checksum of a module's source and of all of ours that it imports."""
    digest, modules = 0, [module]
    for name in modules:
        path = Path(getattr(sys.modules.get(name), "__file__", None) or "")
        # A package's __init__ holds no kernel, and would pull in all its modules.
        if path.is_file() and path.stem != "__init__":
            source = path.read_bytes()
            digest = zlib.crc32(source, digest)
            imported = dict.fromkeys(map(bytes.decode, _OUR_IMPORTS.findall(source)))
            modules += [other for other in imported if other not in modules]
    return digest


class _QuickCache(FunctionCache):
    """Numba's cache, without its slow import of the whole compiler before each first load."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def kernel(function: F) -> F:
    """Compile an entry point on first use: cached on disk, without the GIL.

    Kernels and their helpers cannot allocate; callers pass in every array. That spares them
    Numba's reference counting, which otherwise dominates small calls.
    """
    # Numba names the cache file after the function and only watches the function's own source file.
    # With the digest in the name, an edit to a callee's file is noticed too.
    function.__qualname__ += f"_{_source_digest(function.__module__):08x}"
    options = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
    dispatcher = numba.njit(**options)(function)
    # This fails if neither the install nor the user's cache folder is writable.
    with contextlib.suppress(RuntimeError):
        dispatcher._cache = _QuickCache(function)
    return cast(F, dispatcher)


def helper(function: F) -> F:
    """Let kernels call a function. Called from Python it stays plain Python, and compiles nothing."""
    return cast(F, register_jitable(_nrt=False, error_model="numpy", no_cfunc_wrapper=True)(function))


def inline(function: F) -> F:
    """A `helper` that is always inlined into its caller."""
    options = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True, "forceinline": True}
    return cast(F, register_jitable(**options)(function))


def entry_point(dispatcher: Any, *example: Any) -> Callable[..., Any]:
    """A kernel's compiled code, without Numba's dispatch, which costs more than a small call's work.

    It checks nothing: every call must have the example's types and layouts.
    """
    if dispatcher not in _ENTRY_POINTS:
        _ENTRY_POINTS[dispatcher] = dispatcher.compile(tuple(map(numba.typeof, example)))
    return _ENTRY_POINTS[dispatcher]


class _CompileNotice(event.Listener):
    """Explains the wait, once, when one of our kernels is not in the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("ricochet_"):
            self.said = True
            logging.getLogger("ricochet_env").warning("ricochet-env: compiling kernels (first run only)...")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
