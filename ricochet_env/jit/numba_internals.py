"""Everything that this project needs of Numba beyond its public API, and so may move between releases.

The cache's repairs are optional: where a private name is missing, Numba's public cache is left as it is.
"""

import contextlib
import pickle
import zlib
from collections.abc import Callable
from typing import Any

from llvmlite import ir


def array_data(context: Any, builder: Any, kind: Any, array: Any) -> Any:
    """In an intrinsic: the pointer to an array's first element. `kind` is its Numba type."""
    return context.make_array(kind)(context, builder, array).data


def cast(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """In an intrinsic: a value of one Numba type as another."""
    return context.cast(builder, value, kind, wanted)


def declare(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    """In an intrinsic: one of LLVM's own functions, to pass to `builder.call`."""
    module = builder.module
    return module.globals.get(name) or ir.Function(module, ir.FunctionType(result, arguments), name)


def compiled_code(dispatcher: Any, argument_types: tuple[Any, ...]) -> Callable[..., Any]:
    """The machine code for these types, or the dispatcher itself if Numba does not hand that out."""
    code = dispatcher.compile(argument_types) if hasattr(dispatcher, "compile") else None
    return code if callable(code) else dispatcher


def on_compile(tell: Callable[[str], None]) -> None:
    """Have `tell` called with a function's module whenever Numba starts to compile one."""
    with contextlib.suppress(ImportError, AttributeError):
        from numba.core import event

        class Listener(event.Listener):
            def on_start(self, started: Any) -> None:
                with contextlib.suppress(AttributeError, KeyError):
                    tell(started.data["dispatcher"].py_func.__module__)

            def on_end(self, ended: Any) -> None:
                pass

        event.register("numba:compile", Listener())


def harden_cache(dispatcher: Any) -> None:
    """Make a cached function load quickly, and compile again rather than fail on a bad file."""
    with contextlib.suppress(AttributeError):
        cache = dispatcher._cache
        dispatcher._cache = _ForgivingCache(cache)
        cache._cache_file = _CheckedFiles(cache._cache_file)


class _ForgivingCache:
    """Numba's cache, where any failure counts as a miss. Unpickling a damaged file can raise anything."""

    def __init__(self, cache: Any) -> None:
        self._cache, self._load, self._save = cache, cache.load_overload, cache.save_overload

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        with contextlib.suppress(Exception):
            try:
                from numba.core.runtime import rtsys

                # Numba's own way imports the whole compiler first, which takes longer than the load.
                rtsys.initialize(context)
                return self._cache._load_overload(signature, context)
            except (ImportError, AttributeError, TypeError):
                return self._load(signature, context)
        return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with contextlib.suppress(Exception):
            try:
                self._save(signature, result)
            except Exception:  # Saving reads the index first, so a damaged one has to be emptied.
                self._cache.flush()
                self._save(signature, result)


class _CheckedFiles:
    """Numba's cache files, each with its key and a checksum inside.

    Running damaged code would crash. So would another key's code, and two processes that compile at
    once can claim the same file name for different keys.
    """

    def __init__(self, files: Any) -> None:
        self._load, self._save, self._dump, self.flush = files.load, files.save, files._dump, files.flush

    def load(self, key: Any) -> Any:
        checksum, content = self._load(key) or (None, b"")
        if checksum != zlib.crc32(content):
            return None
        saved_key, code = pickle.loads(content)
        return code if saved_key == key else None

    def save(self, key: Any, code: Any) -> None:
        content = self._dump((key, code))
        self._save(key, (zlib.crc32(content), content))
