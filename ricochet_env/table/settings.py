"""What the players agree on before a match."""

import math
from dataclasses import dataclass
from numbers import Real

from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief
from ricochet_env.rules.puzzle import BARRIER_RULES

ENDINGS = ("first_to", "all_chips")
MAX_PLAYERS = 100

_CHIPS_TO_WIN = {2: 8, 3: 6, 4: 5}


@dataclass(frozen=True)
class Settings:
    """Times are in the clock's own unit: seconds for people, ticks in the environment."""

    players: int = 2
    ending: str = "first_to"
    must_turn: bool = True
    barriers: str | None = None
    """`"deflect"` or `"stop"`. None keeps the rule of the puzzle that the match starts from."""
    hourglass: float = 60
    patience: float = 300
    """How long a round waits for its first bid."""
    max_idle_rounds: int = 10
    """The match ends after this many rounds in a row in which nobody took the chip."""

    def __post_init__(self) -> None:
        vars(self).update(
            players=checks.integer("players", self.players, 1, MAX_PLAYERS),
            ending=checks.choice("ending", self.ending, ENDINGS),
            must_turn=checks.boolean("must_turn", self.must_turn),
            hourglass=positive("hourglass", self.hourglass),
            patience=positive("patience", self.patience),
            max_idle_rounds=checks.integer("max_idle_rounds", self.max_idle_rounds, 1),
        )
        if self.barriers is not None:
            vars(self).update(barriers=checks.choice("barriers", self.barriers, BARRIER_RULES))

    @property
    def chips_to_win(self) -> int | None:
        """None if the match goes on until the pile is empty."""
        return _CHIPS_TO_WIN.get(self.players) if self.ending == "first_to" else None


def positive(field: str, value: object) -> float:
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise RicochetError(f"{field}: expected a finite number above 0, got {brief(value)}")
    return float(value)
