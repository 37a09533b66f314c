"""What each track plays, and the training that it allows. docs/tracks.md has the same in words."""

import zlib
from collections.abc import Mapping
from typing import Any, NamedTuple

from ricochet_env.envs.returns import Returns
from ricochet_env.puzzles.suites import BOARDS, ONE_BOARD, load_suite
from ricochet_env.rules import Puzzle, checks

BUDGET = 200_000
UNTRAINED = ("random", "blind", "heuristic")
SCORED_VALUES = Returns("step", 0.9)
"""The units in which the track `one-board` scores values."""


class Track(NamedTuple):
    suites: dict[str, int | None]
    """Each with the greatest optimal length that is played, if there is one."""
    methods: tuple[str, ...] = ()
    """Which of our trainers keep to its rules. A track without any has no rules for training or search."""
    settings: Mapping[str, Any] = {}
    """What `train --track` sets. `steps` and `max_length` are limits, and a `reward` rules out shaping."""
    node_budgets: tuple[int, ...] = ()
    """If it has any, every entry searches within one of them."""


def _whole(*names: str) -> dict[str, int | None]:
    return {f"{name}-v1": None for name in names}


TRACKS = {
    "imitation": Track(_whole("mini", "classic"), ("imitation",), {"steps": BUDGET}),
    "rewards": Track(
        {"mini-v1": None, "classic-v1": 5}, ("ppo", "dqn", "pqn"), {"steps": BUDGET, "reward": "step"}
    ),
    "short-to-long": Track(
        _whole("hard", "long"), ("imitation", "ppo", "dqn", "pqn"), {"steps": BUDGET, "max_length": 8}
    ),
    "one-board": Track(
        _whole(*ONE_BOARD), ("ppo", "dqn", "pqn"), {"steps": 10_000_000, "reward": "step", "start_length": 0}
    ),
    "search": Track(_whole("hard", "long", "maze"), ("self-taught",), {"steps": 400_000}, (100, 1000)),
    "open": Track(
        _whole("classic", "silver", "barriers", "full", "hard", "long", "anywhere", "walls", "large", "maze")
    ),
}


def name_of_game(puzzle: Puzzle) -> str:
    """The same for all the positions of one sweep."""
    finisher = "any" if puzzle.goal.robot == "any" else "one"
    return (
        f"{zlib.crc32(puzzle.board.grid):08x} {puzzle.goal.cell}, {finisher} of {len(puzzle.robots)} robots"
    )


def breach(track: str, training: Mapping[str, Any], suite: str | None = None) -> str | None:
    """Why an agent cannot enter. `training` has its `method`, and as much as is known of the rest."""
    rules, method = TRACKS[track], training.get("method")
    settings, splits = (checks.mapping(key, training.get(key, {})) for key in ("settings", "splits"))
    trained, validated = (
        checks.items(f"splits.{use}", splits.get(use) or ()) for use in ("training", "validation")
    )
    steps = checks.integer("steps", training.get("steps") or 0, 0)
    longest = checks.integer("max_length", settings.get("max_length") or 0, 0)
    budget, most = rules.settings.get("steps", steps), rules.settings.get("max_length")
    reasons = {
        "the solver helps it to play": method == "optimal",
        "it is trained on test boards": "test" in trained,
        "it is validated on test boards": "test" in validated,
        "it is trained on val boards": "val" in trained,
    }
    if rules.methods and method not in UNTRAINED:
        reasons |= {
            "it has the weights of `pretrained`": method == "pretrained",
            f"it is trained by {method}": method not in rules.methods,
            f"its {steps:,} steps exceed the budget of {budget:,}": steps > budget,
            "it starts from other weights": settings.get("init") or training.get("starts_trained"),
            "the shaped reward comes from the solver": "reward" in rules.settings
            and settings.get("reward") == "shaped",
            f"it needs a max_length of at most {most}": most and not 0 < longest <= most,
        }
        if rules.node_budgets:
            reasons["the solver chose its puzzles"] = training.get("solver_chose")
        if boards := [name for name in rules.suites if name in BOARDS and suite in (None, name)]:
            games = [name_of_game(load_suite(name)[0]) for name in boards]
            reasons |= {
                f"it is not trained on sweep:{' or sweep:'.join(boards)}": training.get("sweep") not in games,
                "the solver chooses its starts": any(
                    map(settings.get, ("min_length", "max_length", "start_length"))
                ),
            }
    return next((reason for reason, holds in reasons.items() if holds), None)


def search_breach(track: str, played: Mapping[str, Any]) -> str | None:
    """Why an agent cannot enter, by its `beam`, `node_budget` and `scores_children`."""
    rules, budget = TRACKS[track], played.get("node_budget")
    if rules.node_budgets and budget not in rules.node_budgets:
        return f"the {track} track takes a scorer with nodes of {' or '.join(map(str, rules.node_budgets))}"
    if (
        rules.methods
        and not rules.node_budgets
        and (budget or played.get("beam") or played.get("scores_children"))
    ):
        return f"it has a beam or nodes, or scores children, but the {track} track allows no search"
    return None


def is_self_declared(training: Mapping[str, Any] | None) -> bool:
    """Whether some of an agent's training is not on record, so that only its author can vouch for it."""
    if training is None or training.get("method") in (*UNTRAINED, "pretrained"):
        return training is None
    splits, settings = training.get("splits", {}), training.get("settings", {})
    on_record = training.get("steps") and splits.get("training") and splits.get("validation")
    return bool(not on_record or settings.get("init") or training.get("starts_trained"))
