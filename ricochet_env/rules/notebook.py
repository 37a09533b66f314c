"""Lets boards, puzzles and solutions draw themselves in a notebook."""

from importlib import import_module


class DrawsItself:
    __slots__ = ()

    def _repr_svg_(self) -> str:
        # Looked up when a notebook asks, so that the rules load without the renderer.
        return str(import_module("ricochet_env.render").to_svg(self))
