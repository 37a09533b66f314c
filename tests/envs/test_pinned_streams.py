"""What a seed gives from each kind of source. The digests are those of the released code."""

import hashlib
import json
from pathlib import Path

import gymnasium as gym
import pytest

from ricochet_env import Board, Puzzle, deal, deal_many, sweep
from ricochet_env.datasets import take_puzzles
from ricochet_env.generation import FunctionSource

PINNED = Path(__file__).parents[1] / "data" / "pinned_streams.json"
MINI = "RicochetRobots-Mini-v0"


def open_floor(rng):
    red, blue, goal = (divmod(int(cell), 5) for cell in rng.choice(25, size=3, replace=False))
    return Puzzle(Board.build(5, 5), {"red": red, "blue": blue}, ("red", goal))


SOURCES = {
    "deals": lambda: None,
    "list": lambda: deal_many(60, 1, "mini", split="all"),
    "suite": lambda: "walls-val",
    "generator": lambda: "generate:size=5..7,robots=2..3",
    "sweep": lambda: sweep(deal(2, "mini", split="all")),
    "function": lambda: open_floor,
    "checked function": lambda: FunctionSource(open_floor, check=True),
}
OPTIONS = {
    "plain": {},
    "range": {"min_length": 4, "max_length": 6},
    "levels": {"levels": 30, "level_seed": 3},
    "levels in a range": {"levels": 30, "min_length": 4},
    "rules": {"barriers": "stop"},
}


def digest(name, option):
    puzzles, options = SOURCES[name](), OPTIONS[option]
    if name in ("list", "suite"):  # Their levels are their first puzzles.
        options = {key: value for key, value in options.items() if key != "level_seed"}
    env = gym.make(MINI, puzzles=puzzles, **options)
    seen = []
    for episode in range(25):
        info = env.reset(seed=None if episode else 5)[1]
        seen.append([env.unwrapped.puzzle.to_dict(), info["optimal_length"], info.get("level")])
    envs = gym.make_vec(MINI, 3, puzzles=puzzles, **options)
    envs.reset(seed=[7, 8, 9])
    seen += [puzzle.to_dict() for puzzle in envs.puzzles]
    if puzzles is not None and option in ("plain", "range"):
        seen += [puzzle.to_dict(metadata=True) for puzzle in take_puzzles(puzzles, 10, seed=4, **options)]
    return hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:16]


@pytest.mark.parametrize("option", OPTIONS)
@pytest.mark.parametrize("name", SOURCES)
def test_a_stream_is_as_released(name, option):
    assert digest(name, option) == json.loads(PINNED.read_text())[name][option]
