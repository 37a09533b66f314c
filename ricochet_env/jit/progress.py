"""Telling the user why a first run takes long."""

import contextlib
import logging
from collections.abc import Iterator
from typing import Any


class Progress:
    """Says once that kernels are being compiled. A terminal also gets a count of the functions."""

    def __init__(self) -> None:
        self._count = 0
        self._bar: Any = None

    @contextlib.contextmanager
    def __call__(self, module: str) -> Iterator[None]:
        """Stands around the compiling of one function, and so around that of its callees."""
        with contextlib.ExitStack() as stack:
            if self._bar is None:
                self._bar = stack.enter_context(self._open(module))
                stack.callback(setattr, self, "_bar", None)
            self._count += 1
            self._bar.update()
            yield

    def _open(self, module: str) -> Any:
        from tqdm import tqdm  # A warm start should not wait for it.

        if not self._count:
            logging.getLogger("ricochet_env").warning("ricochet-env: compiling kernels (first run only)...")
        shown = "{desc}: {n} functions so far, {elapsed}"
        return tqdm(desc=module, initial=self._count, bar_format=shown, leave=False, disable=None, miniters=1)
