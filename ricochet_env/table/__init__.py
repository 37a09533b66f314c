"""The table game: players race to bid, and the lowest bidder who can show a solution takes the chip."""

from typing import TYPE_CHECKING, Any

from ricochet_env.extras import require_extra
from ricochet_env.table.game import (
    Bid as Bid,
    IllegalActionError as IllegalActionError,
    Phase as Phase,
    Table,
)
from ricochet_env.table.players import (
    STRENGTHS,
    Idea,
    Player as Player,
    SolverBot,
    round_puzzles as round_puzzles,
    shortest_plan,
)
from ricochet_env.table.seats import Seat, play_match
from ricochet_env.table.settings import Settings

if TYPE_CHECKING:
    from pettingzoo import AECEnv

__all__ = [
    "STRENGTHS",
    "Idea",
    "Seat",
    "Settings",
    "SolverBot",
    "Table",
    "play_match",
    "shortest_plan",
    "table_env",
]


def table_env(players: int = 2, **keywords: Any) -> "AECEnv":
    """The table game as a PettingZoo AEC environment. The keywords are those of `table.env.TableEnv`."""
    require_extra("table", "pettingzoo")
    from pettingzoo.utils import OrderEnforcingWrapper

    from ricochet_env.table.env import TableEnv

    return OrderEnforcingWrapper(TableEnv(players, **keywords))
