import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, MINI, odd_puzzles

from ricochet_env import Board, Puzzle, solve
from ricochet_env.envs.shaping import UNSOLVABLE_DISTANCE

GAMMA = 0.9
# Red can stop on (0, 1) only from below. Once it has left that column, it can never get back.
TRAP = Puzzle(Board.build(3, 3), {"red": (2, 1)}, ("red", (0, 1)))


def potential(puzzle, cap):
    length = solve(puzzle, max_length=cap).length
    return -(cap or UNSOLVABLE_DISTANCE) if length is None else -length


def play(env, choose, cap):
    """Plays to the end, checking each reward and that they telescope. Returns the last step."""
    first = before = potential(env.unwrapped.puzzle, cap)
    shaping, steps, ended = 0.0, 0, False
    while not ended:
        _, reward, terminated, truncated, info = env.step(choose(env.unwrapped.puzzle))
        after = 0 if terminated else potential(env.unwrapped.puzzle, cap)
        assert reward == pytest.approx(-1 + GAMMA * after - before, abs=1e-12)
        shaping += GAMMA**steps * (reward + 1)
        before, steps, ended = after, steps + 1, terminated or truncated
    assert shaping == pytest.approx(GAMMA**steps * after - first, abs=1e-9)
    return terminated, after, info


@pytest.mark.parametrize("cap", [None, 3])
@pytest.mark.parametrize("env_id", [CLASSIC, MINI, "RicochetRobots-Full-v0"])
def test_shaping_telescopes_at_a_win_and_at_a_truncation(env_id, cap):
    env = gym.make(env_id, reward="shaped", gamma=GAMMA, shaping_cap=cap, min_length=4, max_length=7)
    rng = np.random.default_rng(0)

    def mostly_optimal(puzzle):
        return solve(puzzle).moves[0].code if rng.random() < 0.8 else rng.integers(env.action_space.n)

    for seed in range(3):
        env.reset(seed=seed)
        assert play(env, mostly_optimal, cap)[:2] == (True, 0)
        env.reset(seed=seed)
        terminated, last, _ = play(env, lambda _: rng.integers(2), cap)
        assert not terminated and last < 0


@pytest.mark.parametrize("cap", [None, 3])
def test_shaping_telescopes_through_an_unsolvable_state(cap):
    assert (solve(TRAP).length, solve(TRAP.play("red:E")).status) == (1, "unsolvable")
    env = gym.make(CLASSIC, puzzles=[TRAP], reward="shaped", gamma=GAMMA, shaping_cap=cap, labels="step")
    env.reset()
    actions = iter([1, 0, 3, 2] * 10)
    _, last, info = play(env, lambda _: next(actions), cap)
    assert (last, info["distance"], info["optimal_length"]) == (-(cap or UNSOLVABLE_DISTANCE), -1, 1)


@pytest.mark.parametrize("cap", [None, 2])
def test_shaping_depends_on_the_state_alone(cap):
    """Given puzzles reuse one row of the grids, so nothing learned on one may leak into the next."""
    puzzles, rng = odd_puzzles(60, 3, longest_side=5, most_robots=3), np.random.default_rng(0)
    env = gym.make(
        CLASSIC, max_episode_steps=8, puzzles=puzzles, reward="shaped", gamma=GAMMA, shaping_cap=cap
    )
    for puzzle in puzzles:
        length = solve(puzzle).length
        assert env.reset(options={"puzzle": puzzle})[1]["optimal_length"] == (
            -1 if length is None else length
        )
        play(env, lambda _: rng.integers(env.action_space.n), cap)


def test_the_distance_label_is_exact_under_a_cap():
    env = gym.make(CLASSIC, reward="shaped", shaping_cap=2, labels="step", min_length=5)
    env.reset(seed=0)
    _, reward, _, _, info = env.step(0)
    assert info["distance"] == solve(env.unwrapped.puzzle).length > 2
    assert reward == pytest.approx(-1 - 0.99 * 2 + 2)


def test_a_cap_lets_a_hopeless_search_step():
    """Five robots on an open 32×32 board, and a goal far beyond any search."""
    robots = dict(zip(("red", "green", "blue", "yellow", "silver"), ((0, n) for n in range(5)), strict=True))
    huge = Puzzle(Board.build(32, 32), robots, ("red", (16, 16)))
    env = gym.make(CLASSIC, puzzles=[huge], reward="shaped", shaping_cap=5, labels="none")
    env.reset()
    assert [env.step(action)[1] for action in range(20)] == pytest.approx([-1 - 0.99 * 5 + 5] * 20)
