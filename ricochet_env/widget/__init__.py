"""A puzzle to play in a notebook."""

from ricochet_env.extras import require_extra

require_extra("notebooks", "anywidget")

from ricochet_env.widget.puzzle_widget import PuzzleWidget  # noqa: E402

__all__ = ["PuzzleWidget"]
