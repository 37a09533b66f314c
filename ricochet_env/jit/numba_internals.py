"""Everything that this project needs of Numba beyond its public API, and so may move between releases.

The cache's repairs are optional: where a private name is missing, Numba's public cache is left as it is.
"""

import contextlib
import functools
import pickle
import zlib
from collections.abc import Callable, Iterator
from types import SimpleNamespace
from typing import Any

import numba
from llvmlite import ir

_NEWEST_TRIED = 0, 68
"""A later Numba compiles in its own, slower way, until `without_machine_code` has been tried with it."""

# These serve `with`, closures, `literal_unroll` and array expressions, none of which a subroutine may use.
_IDLE_PASSES = (
    "WithLifting",
    "InlineClosureLikes",
    "MakeFunctionToJitFunction",
    "FindLiterallyCalls",
    "LiteralUnroll",
    "LiteralPropagationSubPipelinePass",
    "NopythonRewrites",
)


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


def on_compile(prefix: str, around: Callable[[str], contextlib.AbstractContextManager[None]]) -> None:
    """Have Numba compile each function whose module has this prefix inside `with around(its module)`."""
    with contextlib.suppress(ImportError, AttributeError):
        from numba.core import event

        open_ones: list[contextlib.ExitStack] = []  # Numba compiles on one thread at a time.

        class Listener(event.Listener):
            def on_start(self, started: Any) -> None:
                open_ones.append(contextlib.ExitStack())
                with contextlib.suppress(AttributeError, KeyError):
                    if (module := started.data["dispatcher"].py_func.__module__).startswith(prefix):
                        open_ones[-1].enter_context(around(module))

            def on_end(self, ended: Any) -> None:
                if open_ones:
                    open_ones.pop().close()

        event.register("numba:compile", Listener())


def without_machine_code() -> dict[str, Any]:
    """Options for a function that only kernels call.

    Numba would optimise it and make machine code of it, and do both again for each caller above it.
    Leaving that to the kernel saves much of the first run's time.
    """
    if numba.version_info.short > _NEWEST_TRIED:
        return {}
    from numba.core.codegen import JITCodeLibrary
    from numba.core.compiler import Compiler

    class Unbuilt(JITCodeLibrary):
        def _optimize_final_module(self) -> None:
            pass

        def _finalize_final_module(self) -> None:
            self._finalized = True

        @property
        def codegen(self) -> Any:
            return SimpleNamespace(set_env=lambda *_: None) if self._finalized else self._codegen

    class Unprinted(tuple[Any, ...]):
        def __str__(self) -> str:
            return "..."  # Every pass makes text of the arguments' types, and the workspace's runs to pages.

    class Pipeline(Compiler):
        def compile_extra(self, function: Any) -> Any:
            self.state.library = Unbuilt(self.state.targetctx.codegen(), function.__qualname__)
            self.state.args = Unprinted(self.state.args)
            return super().compile_extra(function)

        def define_pipelines(self) -> Any:
            (pipeline,) = super().define_pipelines()
            pipeline.passes = [each for each in pipeline.passes if each[0].__name__ not in _IDLE_PASSES]
            pipeline.finalize()
            return [pipeline]

    return {"pipeline_class": Pipeline}


def harden_cache(dispatcher: Any) -> None:
    """Make a function load quickly, also from a read-only folder, and compile rather than fail on a file."""
    with contextlib.suppress(AttributeError):
        cache = dispatcher._cache
        dispatcher._cache = _ForgivingCache(cache, dispatcher.py_func)
        cache._cache_file = _CheckedFiles(cache._cache_file)


def _read_only_caches(function: Callable[..., Any]) -> Iterator[Any]:
    """A function's cache in each of Numba's folders that cannot be written to, which Numba passes over."""
    for kind in _read_only_cache_types():
        with contextlib.suppress(RuntimeError):  # There is no such folder, or it is writable.
            cache = kind(function)
            cache._cache_file = _CheckedFiles(cache._cache_file)
            yield cache


@functools.cache
def _read_only_cache_types() -> list[type]:
    from numba.core.caching import FunctionCache

    def cache_type(locator: Any) -> type:
        class ReadOnly(locator):
            def ensure_cache_path(self) -> None:
                try:
                    super().ensure_cache_path()
                except OSError:
                    return
                raise OSError("the folder is writable")

        class Files(FunctionCache._impl_class):
            _locator_classes = (ReadOnly,)

        return type("ReadOnlyCache", (FunctionCache,), {"_impl_class": Files})

    # NUMBA_CACHE_DIR, and the folder beside the source.
    return [cache_type(locator) for locator in FunctionCache._impl_class._locator_classes[:2]]


def _load(cache: Any, signature: Any, context: Any) -> Any:
    with contextlib.suppress(Exception):
        try:
            from numba.core.runtime import rtsys

            # Numba's own way imports the whole compiler first, which takes longer than the load.
            rtsys.initialize(context)
            return cache._load_overload(signature, context)
        except (ImportError, AttributeError, TypeError):
            return cache.load_overload(signature, context)
    return None


class _ForgivingCache:
    """Numba's cache, where any failure counts as a miss. Unpickling a damaged file can raise anything."""

    def __init__(self, cache: Any, function: Callable[..., Any]) -> None:
        self._cache, self._function, self._save = cache, function, cache.save_overload

    def __getattr__(self, name: str) -> Any:
        return getattr(self._cache, name)

    def load_overload(self, signature: Any, context: Any) -> Any:
        found = _load(self._cache, signature, context)
        with contextlib.suppress(ImportError, AttributeError):
            for cache in _read_only_caches(self._function) if found is None else ():
                if (found := _load(cache, signature, context)) is not None:
                    break
        return found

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
