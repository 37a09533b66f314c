"""What each track plays, and the training that it allows. docs/tracks.md has the same in words."""

import functools
import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from ricochet_agents.records import GIVEN, Record
from ricochet_env.envs.returns import Returns
from ricochet_env.puzzles.suites import BOARDS, ONE_BOARD, load_suite
from ricochet_env.rules import Puzzle

BUDGET = 200_000
SCORED_VALUES = Returns("step", 0.9)
"""The units in which the track `one-board` scores values."""


class Track(NamedTuple):
    suites: dict[str, int | None]
    """Each with the greatest optimal length that is played, if there is one."""
    allows: tuple[str, ...]
    """What a learner may be given, of `records.GIVEN`."""
    budget: int | None = None
    """Of steps. A track without one has no rules for search either."""
    max_length: int | None = None
    node_budgets: tuple[int, ...] = ()
    """If it has any, every entry searches within one of them."""

    @property
    def defaults(self) -> dict[str, Any]:
        """Values for a method's settings of these names, where they are unset."""
        return {
            "steps": self.budget,
            "max_length": self.max_length,
            "reward": None if "shaping" in self.allows else "step",
            "start_length": None if "chosen starts" in self.allows else 0,
        }


def _whole(*names: str) -> dict[str, int | None]:
    return {f"{name}-v1": None for name in names}


TRACKS = {
    "imitation": Track(_whole("mini", "classic"), ("labels", "chosen starts"), BUDGET),
    "rewards": Track({"mini-v1": None, "classic-v1": 5}, ("rewards", "chosen starts"), BUDGET),
    "short-to-long": Track(
        _whole("hard", "long"), ("labels", "rewards", "shaping", "chosen starts"), BUDGET, 8
    ),
    "one-board": Track(_whole(*ONE_BOARD), ("rewards",), 10_000_000),
    "search": Track(
        _whole("hard", "long", "maze"), ("simulator", "rewards"), 400_000, node_budgets=(100, 1000)
    ),
    "open": Track(
        _whole("classic", "silver", "barriers", "full", "hard", "long", "anywhere", "walls", "large", "maze"),
        tuple(GIVEN.keys() - {"solver"}),
    ),
}


def name_of_game(puzzle: Puzzle) -> str:
    """The same for all the positions of one sweep."""
    finisher = "any" if puzzle.goal.robot == "any" else "one"
    return (
        f"{zlib.crc32(puzzle.board.grid):08x} {puzzle.goal.cell}, {finisher} of {len(puzzle.robots)} robots"
    )


def breach(track: str, record: Record, suite: str | None = None) -> str | None:
    """Why an agent with this record cannot enter a track, or one of its suites."""
    rules = TRACKS[track]
    for given, reason in GIVEN.items():
        if given in record.given and given not in rules.allows:
            return reason
    if forbidden := record.training_splits - {"train"}:
        return f"it is trained on {min(forbidden)} boards"
    if "test" in record.validation_splits:
        return "it is validated on test boards"
    if rules.budget and record.steps > rules.budget:
        return f"its {record.steps:,} steps exceed the budget of {rules.budget:,}"
    if rules.max_length and (record.max_length is None or record.max_length > rules.max_length):
        return f"it needs a max_length of at most {rules.max_length}"
    boards = [name for name in rules.suites if name in BOARDS and suite in (None, name)]
    has_trained = record.steps or record.given
    if boards and has_trained and record.sweep not in list(map(_game_of, boards)):
        return f"it is not trained on sweep:{' or sweep:'.join(boards)}"
    return None


@functools.cache
def _game_of(suite: str) -> str:
    return name_of_game(load_suite(suite)[0])


def search_breach(track: str, played: Mapping[str, Any]) -> str | None:
    """Why an agent cannot enter, by its `beam`, `node_budget` and `scores_children`."""
    rules, budget = TRACKS[track], played.get("node_budget")
    if rules.node_budgets and budget not in rules.node_budgets:
        return f"the {track} track takes a scorer with nodes of {' or '.join(map(str, rules.node_budgets))}"
    if (
        rules.budget
        and not rules.node_budgets
        and (budget or played.get("beam") or played.get("scores_children"))
    ):
        return f"it has a beam or nodes, or scores children, but the {track} track allows no search"
    return None
