import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from scipy import stats

from ricochet_env import Board, Puzzle, RicochetError, deal, make_sb3_env, solve, sweep
from ricochet_env.observations import encode
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import pack
from ricochet_env.solver import optimal_moves

ID = "RicochetRobots-v0"
# One cell is closed, two more are walled off from the goal, and red is absent.
PUZZLE = Puzzle(
    Board.build(4, 5, [(3, 0, "NE"), (0, 2, "E"), (3, 3, "NW"), (3, 4, "N")]),
    {"green": (0, 0), "silver": (1, 1)},
    ("green", (2, 2)),
)
CELLS = [cell for cell in np.ndindex(4, 5) if cell != (3, 0)]
POSITIONS = [
    PUZZLE.replace(robots={"green": one, "silver": other}) for one, other in itertools.permutations(CELLS, 2)
]
REWARDS = [
    {"reward": "step"},
    {"reward": "sparse"},
    {"reward": "shaped"},
    {"reward": "shaped", "shaping_cap": 2},
]


def played(**keywords):
    """Each position's next position and reward for each action, as the environment itself gives them."""
    env, numbers = (
        gym.make(ID, puzzles=[PUZZLE], **keywords).unwrapped,
        {p: n for n, p in enumerate(POSITIONS)},
    )
    after, rewards = np.zeros((len(POSITIONS), 8), int), np.zeros((len(POSITIONS), 8))
    for (number, position), action in itertools.product(enumerate(POSITIONS), range(8)):
        env.reset(options={"puzzle": position})
        rewards[number, action] = 0 if position.solved else env.step(action)[1]
        after[number, action] = numbers[env.puzzle]
    return after, rewards


def value_iteration(after, rewards, gamma):
    q = np.zeros_like(rewards)
    for _ in range(400):
        q = rewards + gamma * q.max(axis=1)[after]
    return q


@pytest.mark.parametrize("reward", REWARDS, ids=str)
def test_q_values_and_the_mdp_equal_value_iteration(reward):
    after, rewards = played(**reward, gamma=0.9)
    expected, swept = value_iteration(after, rewards, 0.9), sweep(PUZZLE)
    assert swept.unsolvable and swept.longest > 3
    for puzzles, observation in itertools.product((swept, [PUZZLE]), ("state", "planes", "features")):
        env = gym.make(ID, puzzles=puzzles, observation=observation, **reward, gamma=0.9).unwrapped
        np.testing.assert_allclose(env.q_values(encode(pack(POSITIONS), observation)), expected, atol=1e-9)

    mdp = swept.mdp(**reward, gamma=0.9)
    np.testing.assert_array_equal(mdp.observations, encode(pack(POSITIONS), "state"))
    np.testing.assert_array_equal(mdp.next_state, after)
    assert list(mdp.terminal) == [position.solved for position in POSITIONS]
    np.testing.assert_allclose(mdp.rewards, rewards, atol=1e-12)
    np.testing.assert_allclose(mdp.q, expected, atol=1e-9)
    policy = np.random.default_rng(0).dirichlet(np.ones(8), len(POSITIONS))
    chances = np.zeros((len(POSITIONS),) * 2)
    np.add.at(chances, (np.arange(len(POSITIONS))[:, None], after), policy)
    exact = np.linalg.solve(np.eye(len(POSITIONS)) - 0.9 * chances, (policy * rewards).sum(axis=1))
    np.testing.assert_allclose(mdp.evaluate(policy), exact, atol=1e-9)
    np.testing.assert_allclose(mdp.evaluate(np.eye(8)[mdp.q.argmax(axis=1)]), expected.max(axis=1), atol=1e-9)


@pytest.mark.parametrize("observation", ["state", "planes"])
@pytest.mark.parametrize(
    "game",
    [
        {"variant": "full"},
        {"variant": "mini", "goal_conditioned": True},
        {"puzzles": "generate:size=5..7,robots=1..3", "levels": 9},
    ],
    ids=str,
)
def test_stored_observations_obey_bellmans_equation(game, observation):
    envs, random = (
        make_sb3_env(ID, 6, 0, observation=observation, gamma=0.8, max_length=4, **game),
        np.random.default_rng(0),
    )
    seen, stored = envs.reset(), []
    for _ in range(5):
        actions = np.where(
            random.random(6) < 0.7, envs.q_values(seen).argmax(axis=1), random.integers(8, size=6)
        )
        after, rewards, dones, _ = envs.step(actions)
        stored.append((seen, actions, rewards, dones, after))
        seen = after
    for seen, actions, rewards, dones, after in stored:
        expected = rewards + 0.8 * ~dones * envs.q_values(after).max(axis=1)
        np.testing.assert_allclose(envs.q_values(seen)[np.arange(6), actions], expected, atol=1e-6)
    assert any(dones.any() for *_, dones, _ in stored)


def test_q_values_take_any_leading_axes_and_refuse_what_is_no_observation():
    envs = gym.make_vec(ID, 6, variant="mini", observation="state", gamma=1)
    seen, info = envs.reset(seed=0)
    q_values = envs.unwrapped.q_values
    np.testing.assert_array_equal(q_values(seen).max(axis=1), -info["optimal_length"])
    np.testing.assert_array_equal(
        q_values(torch.tensor(seen).float().view(3, 2, 24)), q_values(seen).reshape(3, 2, 8)
    )
    assert q_values(seen[0]).shape == (8,) and q_values(seen[:0]).shape == (0, 8)
    for wrong, cause in (
        (seen[:, 1:], "shape"),
        (seen / 3, "normalised"),
        (0 * seen, "no puzzle"),
        ("text", "shape"),
    ):
        with pytest.raises(RicochetError, match=cause):
            q_values(wrong)
    beyond = seen.copy()
    beyond[:, 1] += 8  # As a cell's number, this is the row below.
    with pytest.raises(RicochetError, match="none that this environment gives"):
        q_values(beyond)
    for kind in torch.int8, torch.bfloat16:
        np.testing.assert_array_equal(q_values(torch.tensor(seen).to(kind)), q_values(seen))


def test_boards_that_share_a_checksum_are_never_confused(monkeypatch):
    levels = open_puzzles("generate:size=8,robots=2,walls=random").take(7735, 2)
    twins = [levels[5569], levels[7734]]
    seen = encode(pack(twins), "state")
    assert twins[0].board != twins[1].board and (seen[0, -4:] == seen[1, -4:]).all()
    right = gym.make(ID, puzzles=twins).unwrapped.q_values(encode(pack(twins), "planes"))

    def make(puzzles):
        env = gym.make(ID, puzzles=puzzles, observation="state").unwrapped
        np.testing.assert_array_equal(env.q_values(env.reset(options={"puzzle": twins[0]})[0]), right[0])
        return env

    listed, drawn, replaced = make(twins), make("generate:size=8,robots=2"), make(twins[:1])
    drawn.reset()
    np.testing.assert_array_equal(drawn.q_values(seen[0]), right[0])
    replaced.set_puzzles(twins[1:])
    monkeypatch.setattr("ricochet_env.envs.boards.MOST_REMEMBERED", 0)
    for env in listed, drawn, replaced, make("generate:size=8,robots=2"):
        np.testing.assert_array_equal(env.q_values(env.reset(options={"puzzle": twins[1]})[0]), right[1])
        with pytest.raises(RicochetError, match="checksum"):
            env.q_values(seen[0])


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize(
    "game", [{"variant": "full", "max_length": 5}, {"puzzles": sweep(PUZZLE)}], ids=["solver", "sweep"]
)
def test_info_has_the_optimal_actions(game, mode):
    envs = gym.make_vec(ID, 4, optimal_actions=True, autoreset_mode=mode, **game)
    _, info = envs.reset(seed=0)
    for _ in range(8):
        for puzzle, mask in zip(envs.unwrapped.puzzles, info["optimal_actions"], strict=True):
            assert list(itertools.compress(puzzle.actions, mask)) == optimal_moves(puzzle)
        *_, info = envs.step(info["optimal_actions"].argmax(axis=1))
        assert not info.get("final_info", {}).get("optimal_actions", np.zeros(1)).any()
    env = gym.make(ID, optimal_actions=True, **game)
    _, info = env.reset(seed=0)
    for _ in range(solve(env.unwrapped.puzzle).length):
        *_, info = env.step(env.action_space.sample(info["optimal_actions"]))
    assert info["is_success"]


def test_an_mdp_refuses_too_many_states_and_a_policy_that_is_none():
    robots = {"red": (0, 0), "green": (0, 1), "blue": (0, 2), "yellow": (0, 3)}
    with pytest.raises(RicochetError, match="limit is 20,000,000"):
        sweep(Puzzle(Board.build(9, 9), robots, ("red", (8, 8)))).mdp()
    mdp = sweep(deal(0, "mini")).mdp()
    for wrong in (np.ones(mdp.q.shape), np.ones(8) / 8, np.full(mdp.q.shape, np.nan)):
        with pytest.raises(RicochetError, match="probabilities"):
            mdp.evaluate(wrong)


@pytest.mark.parametrize("finisher", ["green", "any"])
def test_an_mdp_knows_the_environments_observations_masks_and_starts(finisher):
    robots = {"red": (0, 0), "green": (0, 1), "silver": (1, 1)}
    swept = sweep(Puzzle(Board.build(3, 3, [(2, 0, "NE")]), robots, (finisher, (1, 1))))
    mdp = swept.mdp()
    np.testing.assert_array_equal(mdp.index(mdp.observations), np.arange(8 * 7 * 6))
    for observation in "state", "planes":
        envs = gym.make_vec(ID, 10_000, puzzles=swept, observation=observation)
        starts = mdp.index(envs.reset(seed=0)[0])
        seen, _, won, _, infos = envs.step(actions := np.arange(10_000) % 12)
        np.testing.assert_array_equal(mdp.index(seen), mdp.next_state[starts, actions])
        np.testing.assert_array_equal(mdp.action_mask[mdp.index(seen)], infos["action_mask"])
        assert won.any() and mdp.index(seen[0]).shape == ()
    counts, possible = np.bincount(starts, minlength=len(mdp.starts)), mdp.starts > 0
    assert stats.chisquare(counts[possible], 10_000 * mdp.starts[possible]).pvalue > 0.001
    for other in (
        {"goal": ("red", (0, 0))},
        {"robots": robots | {"red": (2, 0)}},
        {"board": Board.build(3, 3)},
    ):
        with pytest.raises(RicochetError, match="observations"):
            mdp.index(encode(pack([swept.puzzle.replace(**other)]), "state"))
