"""What the tests of observations and environments share."""

import random

import gymnasium as gym
import numpy as np

from ricochet_env import Board, Puzzle, PuzzleError, Rules
from ricochet_env.rules import ROBOTS, Barrier, Wall

CLASSIC, MINI, GOAL = "RicochetRobots-v0", "RicochetRobots-Mini-v0", "RicochetRobots-Goal-v0"


def odd_puzzles(count, seed, longest_side=6, most_robots=5):
    """Crowded custom puzzles of mixed sizes, robots and rules. Some are unsolvable, some start solved."""
    rng, puzzles = random.Random(seed), []
    while len(puzzles) < count:
        rows, cols = rng.randint(2, longest_side), rng.randint(2, longest_side)
        cells = rng.sample(list(np.ndindex(rows, cols)), rows * cols)
        walls = [Wall(*rng.choice(cells), rng.choice("NESW")) for _ in range(len(cells) // 4)]
        marked = cells[: rng.randint(0, len(cells) // 4)]
        barriers = [Barrier(*cell, rng.choice("/\\"), rng.choice(ROBOTS[:4])) for cell in marked]
        robots = dict(
            zip(rng.sample(ROBOTS, rng.randint(1, most_robots)), cells[len(marked) :], strict=False)
        )
        goal = rng.choice([*robots, "any"]), rng.choice(cells)
        rules = Rules(rng.choice(["deflect", "stop"]), rng.random() < 0.4)
        try:
            puzzles.append(Puzzle(Board.build(rows, cols, walls, barriers), robots, goal, rules))
        except PuzzleError:  # A robot on a closed cell.
            continue
    return puzzles


def wander(puzzle, rng, moves=3):
    for _ in range(moves):
        if legal := puzzle.legal_moves():
            puzzle = puzzle.play(rng.choice(legal))
    return puzzle


def assert_same(ours, theirs):
    """Equal values, dtypes and nesting."""
    if isinstance(theirs, dict):
        assert ours.keys() == theirs.keys()
        for key in theirs:
            assert_same(ours[key], theirs[key])
    elif isinstance(theirs, list | tuple) or (np.asarray(theirs).dtype == object and theirs is not None):
        for one, other in zip(ours, theirs, strict=True):
            assert_same(one, other)
    else:
        assert np.asarray(ours).dtype == np.asarray(theirs).dtype
        assert np.array_equal(ours, theirs), (ours, theirs)


def rollout(env: gym.Env, seed, steps):
    """All that an env returns for seeded random actions. Without a seed it goes on from where it is."""
    rng = np.random.default_rng(0)
    history = [] if seed is None else [env.reset(seed=seed)]
    for _ in range(steps):
        history.append(env.step(rng.integers(env.action_space.n)))
        if any(history[-1][2:4]):
            history.append(env.reset())
    return history
