"""Lets boards, puzzles and solutions draw themselves in a notebook."""

import io
from importlib import import_module


class DrawsItself:
    """JupyterLab prefers the SVG, but hides it in an untrusted notebook and then shows the PNG.

    The renderer is looked up when a notebook asks, so that the rules load without it.
    """

    __slots__ = ()

    def _repr_svg_(self) -> str:
        return str(import_module("ricochet_env.render").to_svg(self))

    def _repr_png_(self) -> bytes:
        file = io.BytesIO()
        import_module("ricochet_env.render").to_image(self).save(file, "PNG")
        return file.getvalue()
