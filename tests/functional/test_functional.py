"""The array environments against the native one, step for step."""

import copy
import json
import os
import subprocess
import sys
import tracemalloc

import gymnasium as gym
import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

from ricochet_env import Board, Puzzle, PuzzleGenerator, RicochetError, deal_many, solve
from ricochet_env.functional import jax_env, torch_env
from ricochet_env.rules import SPLITS

CLASSIC = "RicochetRobots-v0"
STEPS, LIMIT = 40, 25


def barrier(row, col, slant, color):
    return {"row": row, "col": col, "slant": str(slant), "color": str(color)}


def odd_puzzles():
    """Small boards thick with barriers, under every rule, with any set of robots."""
    chance, puzzles = np.random.default_rng(0), []
    for seed in range(400):
        rows, cols = chance.integers(2, 7, 2).tolist()
        cells = [divmod(int(cell), cols) for cell in chance.permutation(rows * cols)]
        names = chance.permutation(["red", "green", "blue", "yellow", "silver"])[: chance.integers(1, 6)]
        robots = dict(zip(names.tolist(), cells[1:], strict=False))
        free = cells[1 + len(robots) :][: chance.integers(12)]
        colors = ["red", "green", "blue", "yellow"]
        barriers = [barrier(*cell, chance.choice(["/", "\\"]), chance.choice(colors)) for cell in free]
        walls = [{"row": row, "col": col, "sides": "NESW"[seed // 4 % 4]} for row, col in cells[: seed % 4]]
        record = {
            "board": {"rows": rows, "cols": cols, "walls": walls, "barriers": barriers},
            "robots": robots,
            "goal": {"robot": str(chance.choice([*robots, "any"])), "cell": cells[0]},
            "rules": {"barriers": "stop" if seed % 3 == 0 else "deflect", "must_turn": seed % 2 == 0},
        }
        puzzles.append(Puzzle.from_dict(record))
    return puzzles


def round_trips():
    """Red's track is a loop, which green stands on or off."""
    ring = [[1, 1, "/", "blue"], [1, 4, "\\", "blue"], [4, 4, "/", "blue"], [4, 1, "\\", "blue"]]
    board, goal = (
        {"rows": 6, "cols": 6, "barriers": [barrier(*each) for each in ring]},
        {"robot": "red", "cell": [4, 3]},
    )
    free = [cell for cell in np.ndindex(6, 6) if list(cell) not in [each[:2] for each in ring]]
    starts = [(red, green) for red in ((1, 2), (3, 4), (4, 2), (2, 1)) for green in free if green != red]
    return [
        Puzzle.from_dict({"board": board, "goal": goal, "robots": {"red": red, "green": green}})
        for red, green in starts
    ]


POOLS = {
    "odd": lambda: odd_puzzles() + round_trips(),
    "full": lambda: deal_many(100, 0, "full"),
    "walls": lambda: [
        *deal_many(60, 0),
        *deal_many(60, 0, "mini", must_turn=True),
        *PuzzleGenerator(size=(5, 18), robots=5, walls="random", goal="anywhere").sample(40),
    ],
}


def native_episodes(puzzles, **keywords):
    """Random actions, and what single environments answer. None of them resets."""
    env = gym.make(CLASSIC, puzzles=puzzles, max_episode_steps=LIMIT, labels="none", **keywords)
    chance, actions, answers = np.random.default_rng(1), [], []
    for puzzle in puzzles:
        observation, info = env.reset(options={"puzzle": puzzle})
        rows = [(observation, 0, False, False, info["action_mask"], info["is_success"])]
        actions.append(chance.integers(env.action_space.n, size=STEPS))
        for action in actions[-1]:
            if rows[-1][3]:  # Gymnasium's TimeLimit would let the game go on.
                rows.append((rows[-1][0], 0, *rows[-1][2:]))
                continue
            *answer, info = env.step(action)
            answer[3] &= not rows[-1][2]
            rows.append((*answer, info["action_mask"], info["is_success"]))
        answers.append([np.array(column) for column in zip(*rows, strict=True)])
    return np.array(actions), [np.array(column) for column in zip(*answers, strict=True)]


@pytest.mark.parametrize("observation, reward", [("planes", "step"), ("state", "sparse")])
@pytest.mark.parametrize("pool", POOLS)
def test_both_equal_the_native_environment_step_for_step(pool, observation, reward, device):
    puzzles, keywords = POOLS[pool](), {"observation": observation, "reward": reward}
    actions, expected = native_episodes(puzzles, **keywords)
    assert expected[2].any() and expected[3].any()
    keywords |= {"max_episode_steps": LIMIT, "labels": "none"}

    def play(env, index, actions):
        def step(state, action):
            state, *answer, info = env.step(state, action)
            return state, (*answer, info["action_mask"], info["is_success"])

        state, first = env.reset_to(index)
        start = first, 0, False, False, state.action_mask, env.info(state)["is_success"]
        rest = jax.lax.scan(step, state, actions)[1]
        return [jnp.concatenate([jnp.asarray(a, b.dtype)[None], b]) for a, b in zip(start, rest, strict=True)]

    levels = np.arange(len(puzzles))
    from_jax = jax.jit(jax.vmap(play, (None, 0, 0)))(jax_env(puzzles, **keywords), levels, actions)

    envs = torch_env(puzzles, len(puzzles), device, autoreset_mode="Disabled", **keywords)
    first, info = envs.reset(options={"level": levels})
    never = torch.zeros(len(puzzles), dtype=torch.bool, device=device)
    rows = [(first, never.float(), never, never, info["action_mask"], info["is_success"])]
    for column in actions.T:
        *answer, info = envs.step(torch.from_numpy(column))
        rows.append((*answer, info["action_mask"], info["is_success"]))
    from_torch = [torch.stack(column, 1).cpu() for column in zip(*rows, strict=True)]

    for got in (from_jax, from_torch):
        assert np.asarray(got[0]).dtype == expected[0].dtype
        for ours, theirs in zip(got, expected, strict=True):
            np.testing.assert_array_equal(ours, theirs)


@pytest.fixture(scope="module")
def mini():
    return jax_env(variant="mini", levels=300, max_length=4, observation="state", max_episode_steps=6)


def test_a_reset_draws_from_the_whole_pool_and_knows_the_optimum(mini):
    states, _ = jax.jit(jax.vmap(mini.reset))(jax.random.split(jax.random.key(0), 5000))
    assert set(states.level.tolist()) == set(range(300))
    lengths = np.array([solve(puzzle).length for puzzle in mini.levels])
    assert (
        lengths.max() == 4 and (jax.vmap(mini.info)(states)["optimal_length"] == lengths[states.level]).all()
    )


def test_an_action_out_of_range_moves_nothing(mini):
    state, observation = mini.reset_to(0)
    for action in (-1, 8):
        assert (jax.jit(mini.step)(state, action)[1] == observation).all()


def test_auto_reset_keeps_the_final_observation(mini):
    env, keys = mini.auto_reset(), jax.random.split(jax.random.PRNGKey(0), 64)
    step, plain, start = (jax.jit(jax.vmap(each)) for each in (env.step, mini.step, mini.reset_to))
    (state, _), wins, levels = jax.jit(jax.vmap(env.reset))(keys), 0, set()
    for actions in np.random.default_rng(0).integers(8, size=(30, 64)):
        _, moved, *outcome, _ = plain(state.episode, actions)
        state, observation, reward, terminated, truncated, info = step(state, actions)
        assert all((a == b).all() for a, b in zip((reward, terminated, truncated), outcome, strict=True))
        ended, fresh = np.asarray(terminated | truncated), start(info["level"])[1]
        assert (info["final_obs"] == moved).all() and (info["final_info"]["is_success"] == terminated).all()
        assert (observation == np.where(ended[:, None], fresh, moved)).all()
        assert (np.asarray(state.episode.steps == 0) == ended).all()
        wins, levels = wins + terminated.sum(), levels | set(info["level"].tolist())
    assert wins > 10 and len(levels) > 150


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_torch_resets_as_the_native_batch_does(mode):
    """With one puzzle in the pool, both draw the same."""
    keywords = {"autoreset_mode": mode, "max_episode_steps": 7, "reward": "step"}
    puzzles = [next(each for each in deal_many(50, 0, "mini") if solve(each).length == 2)]
    ours, theirs = torch_env(puzzles, 32, **keywords), gym.make_vec(CLASSIC, 32, puzzles=puzzles, **keywords)
    assert ours.observation_space == theirs.observation_space and ours.action_space == theirs.action_space
    ours.reset(seed=0), theirs.reset(seed=0)
    wins = 0
    for actions in np.random.default_rng(0).integers(8, size=(30, 32)):
        (*got, info), (*expected, native) = ours.step(actions), theirs.step(actions)
        names = "action_mask", "is_success", "optimal_length", "_action_mask"
        for a, b in zip((*got, *map(info.get, names)), (*expected, *map(native.get, names)), strict=True):
            np.testing.assert_array_equal(a, b)
        if "final_obs" in native:
            ended = native["_final_obs"]
            np.testing.assert_array_equal(info["_final_obs"], ended)
            np.testing.assert_array_equal(info["final_obs"][ended], np.stack(native["final_obs"][ended]))
        wins += expected[1].sum()
    assert wins


def test_torch_is_seeded_and_resets_a_part():
    envs = torch_env(variant="mini", levels=100, num_envs=20, autoreset_mode="Disabled")
    first, again, other = (envs.reset(seed=seed)[1]["level"] for seed in (1, 1, 2))
    assert (first == again).all() and (first != other).any()
    mask = torch.arange(20) < 5
    info = envs.reset(options={"reset_mask": mask, "level": 99})[1]
    assert (info["level"] == torch.where(mask, 99, other)).all() and (info["_level"] == mask).all()


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
@pytest.mark.parametrize("variant, observation", [("mini", "state"), ("full", "planes")])
def test_a_torch_step_stays_on_its_device(mode, variant, observation):
    """A `meta` tensor has no values, so reading one on the host is an error."""
    devices = set()

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
            result = function(*arguments, **keywords or {})
            devices.add(result.device.type)
            return result

    envs = torch_env(None, 4, "meta", mode, variant=variant, observation=observation, levels=5)
    envs.reset(seed=0)
    actions = torch.zeros(4, dtype=torch.int64, device="meta")
    with Watch():
        envs.step(actions)
    assert devices == {"meta"}


def test_sharding_over_devices_changes_nothing():
    code = """
import jax, json, numpy as np
from ricochet_env.functional import jax_env
env = jax_env(variant="mini", levels=50, observation="state", max_episode_steps=5).auto_reset()

@jax.jit
def run(keys, actions):
    def step(state, action):
        state, observation, *_ = jax.vmap(env.step)(state, action)
        return state, observation
    return jax.lax.scan(step, jax.vmap(env.reset)(keys)[0], actions.T)[1]

inputs = jax.random.split(jax.random.key(0), 32), np.random.default_rng(0).integers(8, size=(32, 20))
mesh = jax.sharding.Mesh(jax.devices(), ("envs",))
split = run(*jax.device_put(inputs, jax.sharding.NamedSharding(mesh, jax.sharding.PartitionSpec("envs"))))
shapes = [shard.data.shape for shard in split.addressable_shards]
print(json.dumps([shapes, bool((np.asarray(split) == np.asarray(run(*inputs))).all())]))
"""
    variables = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=4", "JAX_PLATFORMS": "cpu"}
    done = subprocess.run([sys.executable, "-c", code], env=variables, check=True, stdout=subprocess.PIPE)
    assert json.loads(done.stdout) == [[[20, 8, 24]] * 4, True]


def test_it_runs_under_shard_map_and_on_explicit_axes():
    code = """
import jax, numpy as np
from ricochet_env.functional import jax_env
env = jax_env("generate:size=4,robots=2,walls=random", levels=9, labels="step", max_episode_steps=3)
auto = env.auto_reset()

def play(key):
    def step(state, key):
        state, _, reward, *_ = auto.step(state, jax.random.randint(key, (), 0, 8))
        return state, env.q_values(state.episode)
    starts = auto.reset(key)[0], auto.reset_to(env.sample_level(key))[0]
    return jax.numpy.stack([jax.lax.scan(step, start, jax.random.split(key, 8))[1] for start in starts])

keys, split = jax.random.split(jax.random.key(0), 4), jax.sharding.PartitionSpec("envs")
mesh, expected = jax.make_mesh((2,), ("envs",)), jax.jit(jax.vmap(play))(keys)
keys = jax.device_put(keys, jax.sharding.NamedSharding(mesh, split))
for run in jax.vmap(play), jax.shard_map(jax.vmap(play), mesh=mesh, in_specs=split, out_specs=split):
    got = jax.jit(run)(keys)
    assert [len(shard.data) for shard in got.addressable_shards] == [2, 2]
    np.testing.assert_array_equal(got, expected)
"""
    variables = os.environ | {"XLA_FLAGS": "--xla_force_host_platform_device_count=2", "JAX_PLATFORMS": "cpu"}
    subprocess.run([sys.executable, "-c", code], env=variables, check=True)


@pytest.mark.parametrize("action", [np.array([1]), np.ones(2, int), 1.5, True], ids=repr)
def test_a_jax_action_is_one_integer(action):
    env = jax_env(variant="mini", levels=3, observation="state")
    for each in env, env.auto_reset():
        with pytest.raises(RicochetError, match="action: expected one integer"):
            jax.eval_shape(each.step, each.reset(jax.random.key(0))[0], action)


@pytest.mark.parametrize(
    "make, message",
    [
        (lambda: jax_env(reward="shaped"), "4,294,967,296 each, and the limit is 1,048,576"),
        (lambda: jax_env(variant="mini", labels="step", levels=10**6), "room for 262,144"),
        (lambda: jax_env(variant="mini", labels="step", levels=5, must_turn=True), "must_turn"),
        (lambda: (env := jax_env(variant="mini", levels=3)).q_values(env.reset_to(0)[0]), "needs a sweep"),
        (lambda: jax_env(variant="mini", observation="features"), "observation"),
        (lambda: jax_env(variant="mini", rounds=True), "rounds"),
        (lambda: jax_env([]), "no puzzle"),
        (lambda: jax_env(variant="mini", levels=3).reset_to(3), "index"),
        (lambda: torch_env(variant="mini", device="nowhere"), "device"),
        (
            lambda: torch_env(variant="mini", num_envs=2, levels=3).reset(options={"level": [0, 3]}),
            "options.level",
        ),
        (
            lambda: (envs := torch_env(variant="mini", num_envs=2, levels=3)).reset() and envs.step([0.5, 1]),
            "2 integers",
        ),
    ],
)
def test_bad_input_is_named(make, message):
    with pytest.raises(RicochetError, match=message):
        make()


def test_a_new_pool_of_the_same_shape_needs_no_compiling():
    traces = []

    @jax.jit
    def play(env, key):
        traces.append(len(env.levels))
        return env, env.step(env.reset(key)[0], 0)[1]

    pools = [
        jax_env(variant="mini", levels=200, level_seed=seed, split=split) for seed, split in enumerate(SPLITS)
    ]
    (first, _), (second, seen), _ = (play(env, jax.random.key(0)) for env in pools)
    assert traces == [200] and (seen == pools[1].step(pools[1].reset(jax.random.key(0))[0], 0)[1]).all()
    assert first.levels == pools[0].levels and jax.device_put(pools[1]).levels == pools[1].levels
    with pytest.raises(RicochetError, match="ask the one that went in"):
        assert second.levels


def test_a_win_is_paid_once():
    puzzles = [Puzzle(Board.build(4, 4), {"red": (0, 0)}, ("red", (0, 3)))]
    native, env = gym.make(CLASSIC, puzzles=puzzles, reward="sparse"), jax_env(puzzles, reward="sparse")
    native.reset()
    state, expected = env.reset_to(0)[0], [(1, True), (0, True), (0, True), (0, True)]
    for action, outcome in zip((1, 1, 3, 1), expected, strict=True):
        state, _, *answer, _, _ = env.step(state, action)
        assert tuple(answer) == native.step(action)[1:3] == outcome


def test_a_state_comes_back_as_its_puzzle():
    env = jax_env(variant="full", levels=20, labels="none")
    step = jax.jit(env.step)
    for index, puzzle in enumerate(env.levels):
        state = env.reset_to(index)[0]
        for move in puzzle.legal_moves()[::4]:
            if move in puzzle.legal_moves() and not puzzle.solved:
                state, puzzle = step(state, puzzle.actions.index(move))[0], puzzle.play(move)
        assert env.to_puzzle(state) == puzzle


def test_the_torch_environment_is_copied_compiled_whole_and_small_on_the_host():
    envs = torch_env(variant="mini", levels=20, num_envs=4, max_episode_steps=3, reward="shaped")
    envs.reset(seed=0)
    twin = copy.deepcopy(envs)
    step = torch.compile(twin.step, fullgraph=True, backend="eager")
    for actions in torch.randint(8, (12, 4)):
        torch.testing.assert_close(envs.step(actions), step(actions))

    tracemalloc.start()
    many = torch_env(variant="mini", levels=5, num_envs=8192)
    held = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert held < 500 * many.num_envs
