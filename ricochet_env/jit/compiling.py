"""How this project compiles with Numba."""

import contextlib
import functools
import gc
import re
import sys
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NoReturn, TypeVar, cast

import numba
from llvmlite import binding
from numba.extending import register_jitable

from ricochet_env.jit.numba_internals import compiled_code, harden_cache, on_compile, without_machine_code
from ricochet_env.jit.progress import Progress

F = TypeVar("F", bound=Callable[..., Any])

_OUR_IMPORTS = re.compile(rb"^from (ricochet_\w+\.[\w.]+) import", re.MULTILINE)
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}
_QUICK_OPTIONS = _OPTIONS | without_machine_code()
_ENTRY_POINTS: dict[Any, Callable[..., Any]] = {}


class CompilerOffError(RuntimeError):
    """A kernel was called while Numba is told not to compile."""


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


@functools.cache
def _target_digest() -> int:
    """A checksum of all that decides which machine code Numba makes of a source."""
    # The host has a say only in what is not set, so NUMBA_CPU_NAME=generic gives one cache for all.
    name, features = numba.config.CPU_NAME, numba.config.CPU_FEATURES
    options = [getattr(numba.config, option, None) for option in ("BOUNDSCHECK", "OPT")]
    if features is None:
        options.append(numba.config.ENABLE_AVX)
        with contextlib.suppress(RuntimeError):  # LLVM cannot list them on every platform.
            features = binding.get_host_cpu_features().flatten()
    target = binding.get_process_triple(), binding.get_host_cpu_name() if name is None else name, features
    return zlib.crc32(repr((numba.__version__, target, options)).encode())


def kernel(function: F) -> F:
    """Compile an entry point on first use: cached on disk, without the GIL.

    Kernels and their subroutines cannot allocate; callers pass in every array. That spares them
    Numba's reference counting, which otherwise dominates small calls.
    """
    if numba.config.DISABLE_JIT:
        return cast(F, _refuse_to_interpret)
    # Numba names the cache file after the function and only watches the function's own source file.
    # With the digests in the name, an edit to a callee's file is noticed too, and machines that share
    # a folder never share a file.
    function.__qualname__ += f"_{_source_digest(function.__module__):08x}_{_target_digest():08x}"
    try:
        dispatcher = numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except (RuntimeError, OSError):  # Neither the install nor the user's cache folder is writable.
        dispatcher = numba.njit(nogil=True, **_OPTIONS)(function)
    harden_cache(dispatcher)
    return cast(F, dispatcher)


def _callee_options(function: Callable[..., Any]) -> dict[str, Any]:
    """Only a sweep gains from being optimised again at each level of calls: it runs a sixth faster."""
    return _OPTIONS if function.__module__.startswith("ricochet_env.sweeps.") else _QUICK_OPTIONS


def subroutine(function: F) -> F:
    """Let kernels call a function. Called from Python it stays plain Python, and compiles nothing."""
    return cast(F, register_jitable(**_callee_options(function))(function))


def inline(function: F) -> F:
    """A `subroutine` that is always inlined into its caller."""
    return cast(F, register_jitable(forceinline=True, **_callee_options(function))(function))


def stage(function: F) -> F:
    """A named step of a long kernel, pasted into its caller before compiling. Python cannot call it.

    LLVM optimises a function again in each caller that it is inlined into, so `inline` around much code
    would add seconds to the first run.
    """
    return cast(F, numba.njit(inline="always", **_OPTIONS)(function))


def entry_point(dispatcher: Any, *example: Any) -> Callable[..., Any]:
    """A kernel's compiled code, without Numba's dispatch, which costs more than a small call's work.

    It checks nothing: every call must have the example's types and layouts.
    """
    if dispatcher not in _ENTRY_POINTS:
        _ENTRY_POINTS[dispatcher] = compiled_code(dispatcher, tuple(map(numba.typeof, example)))
    return _ENTRY_POINTS[dispatcher]


def _refuse_to_interpret(*arguments: Any) -> NoReturn:
    raise CompilerOffError(
        "NUMBA_DISABLE_JIT is set, but dealing, solving and the environments run only as compiled code: "
        "their kernels use vector instructions that Python cannot interpret. Unset it. "
        "To debug a function of your own, call its .py_func"
    )


@contextlib.contextmanager
def _without_collecting(module: str) -> Iterator[None]:
    """The compiler makes so many objects that collecting garbage would take a tenth of its time."""
    with contextlib.ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


on_compile("ricochet_", Progress())
on_compile("ricochet_", _without_collecting)
