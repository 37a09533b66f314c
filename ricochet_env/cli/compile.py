"""`ricochet compile`: a small use of everything that runs as compiled code, which fills the cache."""

import argparse
import time
from importlib.util import find_spec
from typing import Any

import gymnasium as gym
import numpy as np

from ricochet_env import Board, Puzzle, PuzzleGenerator, action_values, deal, deal_many, solve, sweep
from ricochet_env.functional.rails import lay_rails
from ricochet_env.observations import decode_planes, encode
from ricochet_env.puzzles import split_of
from ricochet_env.rules import pack
from ricochet_env.solver import plan_facts

_ENV = "RicochetRobots-v0"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = "The code is kept beside the package, or in NUMBA_CACHE_DIR, for each kind of processor."


def run(args: argparse.Namespace) -> None:
    for use in _solver, _environments, _sweeps, _agents:
        start = time.monotonic()
        use()
        print(f"{use.__name__[1:]}: ready after {time.monotonic() - start:.0f} s", flush=True)


def _solver() -> None:
    action_values(deal(0))
    plan_facts(pack([deal(0)]))
    # So long a plan on so small a board is found by listing every position.
    PuzzleGenerator(size=8, robots=2, walls="random", density=0.3).sample(3, seed=0, min_length=25)
    # This search outgrows its table.
    solve(Puzzle(Board.build(16, 16), deal(0).robots, ("red", (7, 7))), effort=10**6)


def _environments() -> None:
    for keywords in {"reward": "shaped"}, {"goal_conditioned": True}, {"min_length": 5}, {"rounds": True}:
        _play(**keywords)
    _play(observation="features")
    _play(observation="state", puzzles=PuzzleGenerator(size=6, robots=2), optimal_actions=True)
    batch = pack(deal_many(2, 0))
    decode_planes(encode(batch, "planes"))
    split_of(deal(0).board)
    lay_rails(batch.grids, 16, np.zeros(len(batch.grids)), np.zeros(len(batch.grids), bool))


def _play(**keywords: Any) -> None:
    envs = gym.make_vec(_ENV, 2, max_episode_steps=1, **keywords)
    envs.reset(seed=0)
    for _ in range(2):
        envs.step([0, 1])


def _sweeps() -> None:
    swept = sweep(deal(0, "mini"), progress=False)
    swept.answers(pack(swept.sample(2, count=2, seed=0)))
    _play(puzzles=swept, reward="shaped", optimal_actions=True)
    mdp = swept.mdp(reward="step", gamma=0.5)
    mdp.evaluate(np.full(mdp.q.shape, 1 / mdp.q.shape[1]))


def _agents() -> None:
    from ricochet_agents import load_agent

    for name in "heuristic", "random":
        load_agent(name).plan(deal(0))
    if find_spec("torch"):
        from ricochet_agents.network.building import build_network

        for design in "routes", "wishes":
            build_network(design)(pack([deal(0)])).value.sum().backward()
