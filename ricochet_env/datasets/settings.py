"""What decides the rows of a label folder."""

from dataclasses import dataclass

from ricochet_env.puzzles.ranges import LONG_PUZZLES_HINT
from ricochet_env.rules import Dealer, RicochetError, checks
from ricochet_env.rules.errors import brief

STATES = ("start", "path", "near")
DEFAULT_EFFORT = 100_000_000
DEFAULT_SHARD_SIZE = 1000
MAX_SHARD_SIZE = 100_000
MAX_PER_GOAL = 1_000_000
MAX_COUNT = 2**40
# Dealt puzzles any longer are too rare to find by dealing.
MAX_DEALT_MIN_LENGTH = 20


@dataclass(frozen=True)
class Settings:
    """Equal settings give equal rows. See `label` for the fields."""

    count: int
    seed: int
    variant: str | None
    """None if the puzzles are the user's own; the three fields after it are None then too."""
    split: str | None
    barriers: str | None
    must_turn: bool | None
    puzzles_sha256: str | None
    min_length: int | None
    max_length: int | None
    states: str
    effort: int
    shard_size: int
    """With `per_goal`, a multiple of that."""
    per_goal: int | None = None
    spread: bool = False
    move_values: bool = False
    what_if: bool = False

    def __post_init__(self) -> None:
        vars(self).update(
            count=checks.integer("count", self.count, 1, MAX_COUNT),
            seed=checks.integer("seed", self.seed, 0),
            states=checks.choice("states", self.states, STATES),
            effort=checks.integer("effort", self.effort, 1, 2**62),
            shard_size=checks.integer("shard_size", self.shard_size, 1, MAX_PER_GOAL),
            spread=checks.boolean("spread", self.spread),
            move_values=checks.boolean("move_values", self.move_values),
            what_if=checks.boolean("what_if", self.what_if),
        )
        if self.min_length is not None:
            vars(self)["min_length"] = checks.integer("min_length", self.min_length, 0)
            if self.variant is not None and self.min_length > MAX_DEALT_MIN_LENGTH:
                raise RicochetError(
                    f"min_length: expected at most {MAX_DEALT_MIN_LENGTH} when dealing, got "
                    f"{brief(self.min_length)}. {LONG_PUZZLES_HINT}"
                )
        if self.max_length is not None:
            least = 0 if self.variant is None else 1  # No robot is dealt onto a target.
            vars(self)["max_length"] = checks.integer("max_length", self.max_length, least, 10_000)
            if self.max_length < (self.min_length or 0):
                raise RicochetError(f"min_length {self.min_length} is above max_length {self.max_length}")

    @property
    def shards(self) -> int:
        return -(-self.count // self.shard_size)

    @property
    def has_range(self) -> bool:
        return bool(self.min_length) or self.max_length is not None

    def differences(self, wanted: "Settings") -> str:
        """In words; empty if there are none."""
        now = vars(wanted)
        return "; ".join(
            f"{key} was {was}, not {now[key]}" for key, was in vars(self).items() if was != now[key]
        )

    def numbers(self, shard: int) -> range:
        """The numbers of a shard's puzzles."""
        return range(shard * self.shard_size, min(self.count, (shard + 1) * self.shard_size))

    def goals(self, shard: int) -> range:
        """The numbers of the source's puzzles that a shard is made from: without `per_goal`, its own."""
        numbers, each = self.numbers(shard), self.per_goal or 1
        return range(numbers.start // each, -(-numbers.stop // each))

    def dealer(self) -> Dealer:
        assert self.variant is not None
        return Dealer(self.variant, self.split, self.barriers, self.must_turn)
