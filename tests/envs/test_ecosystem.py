"""What Gymnasium, Stable-Baselines3 and TorchRL expect of any environment."""

import copy
import pickle

import gymnasium as gym
import numpy as np
import pytest
from env_helpers import MINI, assert_same
from stable_baselines3.common.env_util import make_vec_env

from ricochet_env import PuzzleGenerator, RicochetError, deal, deal_many, make_sb3_env

MAKERS = {
    "dealt": lambda: gym.make(MINI),
    "in a range": lambda: gym.make(MINI, min_length=4),
    "listed": lambda: gym.make(MINI, puzzles="mini", split="test"),
    "generated": lambda: gym.make(MINI, puzzles=PuzzleGenerator(6, 2)),
    "batched": lambda: gym.make_vec(MINI, 3, max_episode_steps=1),
}


def coming(env, **seed):
    """The next few starts. A batch also makes those of its autoresets."""
    starts = [env.reset(**seed)[0]]
    for _ in range(4):
        starts.append(env.step([0] * 3)[0] if hasattr(env, "num_envs") else env.reset()[0])
    return np.array(starts)


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_np_random_describes_the_episodes(make):
    env, other = make(), make()
    assert_same(coming(env), coming(other, seed=env.np_random_seed))

    for generator in (env.np_random, np.random.default_rng(1), np.random.Generator(np.random.MT19937(1))):
        env.np_random = generator
        saved, copied = env.np_random.bit_generator.state, copy.deepcopy(env.np_random)
        expected = coming(env)
        assert env.np_random is generator and not np.array_equal(coming(env), expected)
        env.np_random.bit_generator.state = saved
        assert_same(coming(env), expected)
        other.np_random = copied
        assert_same(coming(other), expected)
        assert other.np_random_seed == -1
        twin = pickle.loads(pickle.dumps(other))
        assert_same(coming(twin), coming(other))

    assert_same(coming(env, seed=3), coming(make(), seed=3))
    for each in (env, other := make()):
        each.np_random.bit_generator.state = np.random.default_rng(2).bit_generator.state
    assert_same(coming(env), coming(other))


@pytest.mark.parametrize("make", MAKERS.values(), ids=MAKERS)
def test_copies_of_an_unseeded_environment_differ(make):
    env = make()
    starts = [coming(each).tobytes() for each in (copy.deepcopy(env), pickle.loads(pickle.dumps(env)), env)]
    assert len(set(starts)) == 3


def test_a_wrappers_draws_and_a_seeds_puzzles_leave_each_other_alone():
    env, plain = gym.make(MINI), np.random.default_rng(5)
    for number, puzzle in enumerate(deal_many(4, 5, "mini", split="train")):
        env.reset(seed=None if number else 5)
        assert env.unwrapped.puzzle == puzzle and env.np_random.integers(99) == plain.integers(99)


def test_an_unknown_keyword_is_also_pythons_own_error():
    with pytest.raises(TypeError, match="unexpected keyword argument 'frameskip'"):
        gym.make(MINI, frameskip=1)


def test_a_batch_answers_as_a_sync_vector_env():
    ours, theirs = (gym.make_vec(MINI, 3, mode, max_length=5) for mode in ("vector_entry_point", "sync"))
    assert_same(ours.reset(seed=np.array([7, 2, 7])), theirs.reset(seed=[7, 2, 7]))
    mask = np.array([False, True, False])
    info, expected = (envs.reset(options={"reset_mask": mask})[1] for envs in (ours, theirs))
    assert info.keys() == expected.keys()
    for name in expected:
        assert_same(*(each[name] if name[0] == "_" else each[name][mask] for each in (info, expected)))
    for envs in (ours, theirs):
        envs.set_attr("note", ["a", "b", "c"])
    for name in "observation_space action_space np_random_seed render_mode max_length puzzle note".split():  # noqa: SIM905
        assert ours.get_attr(name) == theirs.get_attr(name), name
    for field in ("id", "kwargs", "max_episode_steps"):
        assert getattr(ours.get_attr("spec")[0], field) == getattr(theirs.get_attr("spec")[0], field)
    assert ours.get_attr("metadata")[0]["render_modes"] == theirs.get_attr("metadata")[0]["render_modes"]
    assert_same(ours.call("reset", seed=4), theirs.call("reset", seed=4))
    with pytest.raises(AttributeError, match="nothing"):
        ours.get_attr("nothing")


@pytest.mark.parametrize(
    "call",
    [
        lambda v: (v.env_method("set_wrapper_attr", "max_length", 3), v.get_attr("max_length"), v.reset()),
        lambda v: v.env_method("set_wrapper_attr", "nothing", 3, force=False),
        lambda v: (
            v.env_method("get_wrapper_attr", "max_length"),
            v.env_method("has_wrapper_attr", "nothing"),
        ),
        lambda v: [(spec.id, spec.max_episode_steps) for spec in v.get_attr("spec")],
        lambda v: (v.env_method("reset", seed=1, indices=[0]), v.step(np.array([1, 2]))[0]),
        lambda v: v.env_method("reset", options={"puzzle": deal(0, "mini")}, indices=-1),
        lambda v: v.env_method("reset"),
        lambda v: (v.set_attr("note", 4, indices=1), v.get_attr("note", 1), v.has_attr("note")),
        lambda v: (
            v.get_attr("np_random_seed"),
            v.env_method("action_masks", indices=[1]),
            v.env_method("close"),
        ),
        lambda v: [str(space) for space in v.get_attr("observation_space") + v.get_attr("action_space")],
        lambda v: [
            v.env_method(f"get_{name}") for name in ("episode_lengths", "episode_rewards", "total_steps")
        ],
        lambda v: [env.unwrapped.puzzle.cells for env in v.envs],
    ],
)
def test_the_sb3_batch_answers_as_a_dummy_vec_env(call):
    answers = []
    for venv in (make_sb3_env(MINI, 2, seed=[0, 1]), make_vec_env(MINI, 2, seed=0)):
        venv.reset()
        for action in range(45):
            venv.step(np.array([action % 8, action % 7]))
        answers.append(call(venv))
    assert_same(*answers)


def test_what_a_batch_cannot_do_for_one_environment_is_refused():
    venv = make_sb3_env(MINI, 2)
    for call in (
        lambda: venv.env_method("step", 0, indices=0),
        lambda: venv.env_method("set_wrapper_attr", "max_length", 3, indices=0),
    ):
        with pytest.raises(RicochetError, match="batch"):
            call()
