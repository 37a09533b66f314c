import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from env_helpers import CLASSIC, GOAL, MINI, assert_same, odd_puzzles
from gymnasium.vector import AutoresetMode

from ricochet_env import RicochetError, deal_many, solve
from ricochet_env.envs.registration import ENV_IDS
from ricochet_env.envs.vector import RicochetVectorEnv
from ricochet_env.observations import OBSERVATIONS


def random_keywords(env_id, rng):
    def pick(*options):
        return options[rng.integers(len(options))]

    return {
        "observation": pick(*OBSERVATIONS),
        "reward": pick("step", "sparse", *["shaped"] * 2 * (env_id != GOAL)),
        "shaping_cap": pick(None, 3),
        "labels": pick("start", "step", "none"),
        "barriers": pick(None, "stop"),
        "must_turn": pick(None, None, True),
        "max_episode_steps": pick(3, 6),
        "puzzles": pick(None, None, odd_puzzles(30, 5, longest_side=4, most_robots=3)),
        **pick({}, {"max_length": 3}, {"min_length": 2, "max_length": 4}),
    }


def some_optimal_actions(puzzles, actions, rng):
    """Random play seldom wins, so half of the actions come from the solver."""
    chosen = rng.integers(actions, size=len(puzzles))
    for env, puzzle in enumerate(puzzles):
        if rng.random() < 0.5 and (moves := solve(puzzle, max_length=4).moves):
            chosen[env] = puzzle.actions.index(moves[0])
    return chosen


@pytest.mark.parametrize("mode", AutoresetMode)
@pytest.mark.parametrize("env_id", ENV_IDS)
def test_a_batch_equals_single_envs_step_for_step(env_id, mode):
    rng = np.random.default_rng([list(ENV_IDS).index(env_id), list(AutoresetMode).index(mode)])
    endings = np.zeros(2, int)
    for seed in range(5):
        keywords = random_keywords(env_id, rng)
        ours = gym.make_vec(env_id, 4, autoreset_mode=mode, **keywords)
        theirs = gym.make_vec(env_id, 4, "sync", {"autoreset_mode": mode}, **keywords)
        assert isinstance(ours, RicochetVectorEnv) and ours.metadata["autoreset_mode"] is mode
        assert (ours.observation_space, ours.action_space) == (theirs.observation_space, theirs.action_space)
        history = [(ours.reset(seed=range(seed, seed + ours.num_envs)), theirs.reset(seed=seed))]
        for step in range(20):
            assert ours.get_attr("puzzle") == theirs.get_attr("puzzle")
            if step == 10:
                ours.call("set_length_range", 2, 3), theirs.call("set_length_range", 2, 3)
            actions = some_optimal_actions(ours.puzzles, ours.single_action_space.n, rng)
            result = ours.step(actions)
            history.append((result, theirs.step(actions)))
            endings += result[2].sum(), result[3].sum()
            if mode is AutoresetMode.DISABLED and (ended := result[2] | result[3]).any():
                history.append([envs.reset(options={"reset_mask": ended})[0] for envs in (ours, theirs)])
        # Compared only now, so that a buffer that a later step overwrote would show.
        for one, other in history:
            assert_same(one, other)
    assert endings.all()


def test_seeds_and_puzzles_for_each_env():
    envs, puzzles = gym.make_vec(MINI, 3, labels="step"), deal_many(2, 0, "mini", split="test")
    envs.reset(seed=[4, 4, 5])
    dealt = envs.puzzles
    assert dealt[0] == dealt[1] != dealt[2]
    info = envs.reset(seed=[4, 4, 5], options={"puzzle": [puzzles[0], None, puzzles[1]]})[1]
    assert envs.puzzles == [puzzles[0], dealt[1], puzzles[1]]
    assert info["distance"].tolist() == [solve(puzzle).length for puzzle in envs.puzzles]
    envs.reset(options={"puzzle": puzzles[1], "reset_mask": np.array([True, False, False])})
    assert envs.puzzles == [puzzles[1], dealt[1], puzzles[1]]


def test_a_given_puzzle_is_followed_by_dealt_ones():
    given = deal_many(1, 0, "barriers")[0]
    ours = gym.make_vec(CLASSIC, 2, max_episode_steps=2, autoreset_mode="SameStep")
    theirs = gym.make_vec(CLASSIC, 2, "sync", {"autoreset_mode": "SameStep"}, max_episode_steps=2)
    assert_same(
        *(envs.reset(seed=list(range(ours.num_envs)), options={"puzzle": given}) for envs in (ours, theirs))
    )
    for action in range(5):
        assert_same(*(envs.step(np.array([action, 15 - action])) for envs in (ours, theirs)))


@pytest.mark.parametrize(
    ("limit", "truncations"),
    [({}, [40, 81]), ({"max_episode_steps": None}, [40, 81]), ({"max_episode_steps": -1}, [])],
)
def test_truncation(limit, truncations):
    envs = gym.make_vec(CLASSIC, 1, min_length=3, **limit)
    envs.reset(seed=0)
    assert [step for step in range(1, 100) if envs.step([0])[3][0]] == truncations


def through_read_only_buffers(envs):
    """The way Ray sends an object."""
    buffers = []
    pickled = pickle.dumps(envs, protocol=5, buffer_callback=buffers.append)
    return pickle.loads(pickled, buffers=[bytes(buffer) for buffer in buffers])


@pytest.mark.parametrize("clone", [copy.deepcopy, through_read_only_buffers])
def test_a_copy_goes_on_alike(clone):
    envs = gym.make_vec(MINI, 3, reward="shaped", labels="step", render_mode="rgb_array", max_episode_steps=4)
    envs.reset(seed=0)
    assert len(envs.render()) == 3
    twin = clone(envs)
    for action in range(8):
        assert_same(twin.step([action] * 3), envs.step([action] * 3))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda envs: envs.step([0, 8]), "action: .*got 8"),
        (lambda envs: envs.step([0, -1]), "action: .*got -1"),
        (lambda envs: envs.step([0]), "actions"),
        (lambda envs: envs.step([0.5, 1]), "actions"),
        (lambda envs: envs.reset(seed=[1]), "seed"),
        (lambda envs: envs.reset(options={"reset_mask": [0, 1]}), "reset_mask"),
        (lambda envs: envs.reset(seed=3, options={"puzzle": [None, {}]}), "options.puzzle"),
        (lambda envs: envs.set_attr("min_length", [1, 2]), "min_length"),
        (lambda envs: envs.set_attr("reward", "sparse"), "reward"),
        (lambda _: gym.make_vec(MINI, 0), "num_envs"),
        (lambda _: gym.make_vec(MINI, autoreset_mode="never"), "autoreset_mode"),
        (lambda _: gym.make_vec(MINI, max_episode_steps=0), "max_episode_steps"),
    ],
)
def test_a_bad_call_is_named_and_changes_nothing(call, message):
    envs = gym.make_vec(MINI, 2)
    envs.reset(seed=0)
    before = envs.puzzles
    with pytest.raises(RicochetError, match=message):
        call(envs)
    assert envs.puzzles == before


def test_stepping_without_a_due_reset_is_refused():
    envs = gym.make_vec(MINI, 2, autoreset_mode=AutoresetMode.DISABLED, max_episode_steps=1)
    with pytest.raises(gym.error.ResetNeeded):
        envs.step([0, 0])
    envs.reset(seed=0)
    envs.step([0, 0])
    with pytest.raises(gym.error.ResetNeeded, match="reset_mask"):
        envs.step([0, 0])
