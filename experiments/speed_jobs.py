"""The jobs that speed.py times.

Each is a function of a size and a seed. It sets up what is not to be timed, and returns the work itself,
which returns how many units it has done.
"""

import functools
import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

import gymnasium as gym
import jax
import numpy as np
import torch
from baseline import Baseline

from ricochet_agents import diagnose, evaluate, load_agent
from ricochet_agents.checkpoints import load_network
from ricochet_agents.network.building import build_network
from ricochet_agents.network.routes import gpu
from ricochet_env import (
    Puzzle,
    PuzzleGenerator,
    Sweep,
    deal,
    deal_many,
    language,
    load,
    make_sb3_env,
    render,
    save,
    solve,
    solve_many,
    sweep,
)
from ricochet_env.datasets import LabelLoader, export_minari, label, load_suite
from ricochet_env.functional import jax_env, torch_env
from ricochet_env.observations import encode
from ricochet_env.puzzles import open_puzzles
from ricochet_env.rules import Batch, pack
from ricochet_env.rules.play import play_moves
from ricochet_env.solver import action_values_batch, solve_batch
from ricochet_env.table import table_env

ENV = "RicochetRobots-v0"
make_vec = partial(gym.make_vec, ENV)
EPISODE = 41
"""A random episode's steps, with its reset."""

Work = Callable[[], int]
Prepare = Callable[..., Work]


class Reference(NamedTuple):
    """The least that the work needs, or a familiar way to do it. It counts the same units."""

    name: str
    prepare: Prepare


class Job(NamedTuple):
    name: str
    unit: str
    sizes: Sequence[Any]
    prepare: Prepare
    reference: Reference | None = None


def counting(units: int, function: Callable[..., object], *arguments: Any, **keywords: Any) -> Work:
    def work() -> int:
        function(*arguments, **keywords)
        return units

    return work


def on_each(function: Callable[[Any], object], items: Any, units: int | None = None) -> Work:
    def work() -> int:
        for item in items:
            function(item)
        return units or len(items)

    return work


@functools.cache
def one_board() -> Sweep:
    return sweep(load_suite("board-medium")[0], progress=False)


def board_states(count: int, seed: int) -> Batch:
    return (
        open_puzzles(one_board())
        .draw(np.random.default_rng(seed).integers(2**63, size=count, dtype=np.uint64))
        .batch
    )


def new_path() -> Path:
    return Path(tempfile.mkdtemp(), "out")


# Environments


def play_one(env: Any, seed: int, steps: int) -> Work:
    actions = np.random.default_rng(seed).integers(env.action_space.n, size=steps).tolist()
    env.reset(seed=seed)

    def step(action: int) -> None:
        _, _, terminated, truncated, _ = env.step(action)
        if terminated or truncated:
            env.reset()

    return on_each(step, actions)


def one_env(variant: str, seed: int, steps: int = 10_000, **keywords: Any) -> Work:
    return play_one(gym.make(ENV, variant=variant, **keywords), seed, steps)


def cart_pole(_: str, seed: int) -> Work:
    return play_one(gym.make("CartPole-v1"), seed, 5000)


def shaped_episodes(
    variant: str, seed: int, by_baseline: bool = False, episodes: int = 100, moves: int = 20
) -> Work:
    """Legal moves, which are dearer than others. They are drawn beforehand, by playing the same episodes."""
    make = partial(gym.make, ENV, variant=variant, reward="shaped", max_episode_steps=moves)
    scout: Any = make(labels="step")
    chance, (_, info) = np.random.default_rng(seed), scout.reset(seed=seed)
    actions, states, is_over = list[int | None](), [], False
    for _ in range(episodes * (moves + 1)):
        if is_over:
            action, (_, info), is_over = None, scout.reset(), False
        else:
            action = int(chance.choice(np.flatnonzero(info["action_mask"])))
            *_, terminated, truncated, info = scout.step(action)
            is_over = terminated or truncated
        actions.append(action)
        states.append((scout.unwrapped.puzzle, info["distance"]))
    if by_baseline:
        return confirming(states)
    env = make()
    env.reset(seed=seed)
    return on_each(lambda action: env.reset() if action is None else env.step(action), actions)


def actions_for(count: int, seed: int, episodes: int) -> np.ndarray:
    return np.random.default_rng(seed).integers(16, size=(episodes * EPISODE, count))


def batch(count: int, seed: int, make: Any = make_vec, episodes: int = 10, **keywords: Any) -> Work:
    if keywords.get("puzzles") == "sweep":
        keywords["puzzles"] = one_board()
    envs, actions = make(num_envs=count, **keywords), actions_for(count, seed, episodes)
    envs.reset(seed=seed)
    return on_each(envs.step, actions, actions.size)


def sb3_batch(count: int, seed: int, **keywords: Any) -> Work:
    envs, actions = make_sb3_env(ENV, count, seed=seed, **keywords), actions_for(count, seed, 10)
    envs.reset()
    return on_each(envs.step, actions, actions.size)


@functools.cache
def jax_rollout(**keywords: Any) -> tuple[Any, Any]:
    env = jax_env(**keywords).auto_reset()

    def step(state: Any, actions: Any) -> Any:
        state, *results, info = jax.vmap(env.step)(state, actions)
        return state, (*results, info["action_mask"], info["optimal_length"])

    return jax.jit(jax.vmap(env.reset)), jax.jit(partial(jax.lax.scan, step))


def jax_batch(count: int, seed: int, episodes: int = 2, **keywords: Any) -> Work:
    (reset, scan), actions = jax_rollout(**keywords), actions_for(count, seed, episodes)
    state = reset(jax.random.split(jax.random.key(seed), count))[0]
    work = counting(actions.size, lambda: jax.block_until_ready(scan(state, actions)))
    work()  # Each size compiles.
    return work


def moving_and_copying(count: int, seed: int, observation: str = "planes") -> Work:
    states, actions = pack(deal_many(count, seed)), actions_for(count, seed, 3)
    seen = encode(states, observation)
    return on_each(lambda row: (play_moves(states, row), seen.copy()), actions, actions.size)


def table_game(players: int, seed: int) -> Work:
    env, chance = table_env(players), np.random.default_rng(seed)
    env.reset(seed=seed)

    def step(_: int) -> None:
        seen, _, terminated, truncated, _ = env.last()
        if terminated or truncated:
            env.reset()
        else:
            env.step(chance.choice(np.flatnonzero(seen["action_mask"])))

    return on_each(step, range(500))


def environment_jobs(device: str) -> list[Job]:
    variants, sizes, large = ("mini", "classic"), (64, 1024), (64, 1024 if device == "cpu" else 16_384)
    pole = Reference("`CartPole-v1`", cart_pole)
    bare: dict[str, Any] = {"observation": "state", "labels": "none"}
    native = Reference("`make_vec`", partial(batch, **bare))

    def vector(sizes: Sequence[int] = sizes, episodes: int = 10, **keywords: Any) -> Job:
        given = ", ".join(f"`{key}={json.dumps(value)}`" for key, value in keywords.items())
        floor = partial(moving_and_copying, observation=keywords.get("observation", "planes"))
        prepare = partial(batch, episodes=episodes, **keywords)
        return Job(
            f"`make_vec`, {given or 'the defaults'}",
            "steps",
            sizes,
            prepare,
            Reference("moving and copying", floor),
        )

    return [
        Job("`gym.make`, the defaults", "steps", variants, one_env, pole),
        Job('`gym.make`, `labels="none"`', "steps", variants, partial(one_env, labels="none"), pole),
        Job(
            '`gym.make`, `reward="shaped"`',
            "steps",
            variants,
            shaped_episodes,
            Reference("`classic.c`", partial(shaped_episodes, by_baseline=True)),
        ),
        vector(episodes=2),
        vector(labels="none"),
        vector(observation="state", labels="none"),
        vector(episodes=1, observation="features", labels="none"),
        vector(episodes=2, puzzles="generate:check=false", labels="none"),
        vector((16, 256), 1, min_length=8),
        vector((16, 256), 1, reward="shaped"),
        vector(episodes=1, reward="shaped", shaping_cap=4, labels="none"),
        vector(puzzles="sweep", reward="shaped", observation="state"),
        Job("Stable-Baselines3, bare", "steps", sizes, partial(sb3_batch, **bare), native),
        Job("JAX under `scan`, bare", "steps", large, partial(jax_batch, **bare), native),
        Job(
            "torch, bare",
            "steps",
            large,
            partial(batch, make=torch_env, episodes=1, device=device, **bare),
            native,
        ),
        Job("The table game, by players", "steps", (2, 6), table_game),
    ]


# The solver

baseline = functools.cache(Baseline)


def confirming(solved: list[tuple[Puzzle, int]]) -> Work:
    """`classic.c` on puzzles of known length. Any other answer ends the benchmark."""

    def confirm(job: tuple[Callable[[], int], Puzzle, int]) -> None:
        if (found := job[0]()) != job[2]:
            raise SystemExit(f"the baseline found {found}, not {job[2]}, for {job[1]!r}")

    return on_each(confirm, [(baseline().prepare(*each), *each) for each in solved])


def without_vortex(size: int | str, seed: int) -> list[Puzzle]:
    """So many deals, or two puzzles of a suite. The baseline has no vortex."""
    if isinstance(size, str):
        puzzles, size = list(open_puzzles(size, default_split="val").shuffled(seed)), 2  # type: ignore[attr-defined]
    else:
        puzzles = deal_many(2 * size + 10, seed)
    return [puzzle for puzzle in puzzles if puzzle.goal.robot != "any"][:size]


def by_baseline(size: int | str, seed: int) -> Work:
    puzzles = without_vortex(size, seed)
    return confirming([(each.puzzle, each.length or 0) for each in solve_many(puzzles)])


def solving_many(count: int, seed: int, variant: str = "classic") -> Work:
    puzzles = without_vortex(count, seed) if variant == "classic" else deal_many(count, seed, variant)
    return counting(count, solve_many, puzzles)


def on_deals(function: Callable[[Batch], object]) -> Prepare:
    return lambda count, seed: counting(count, function, pack(deal_many(count, seed)))


def solve_command(count: int, seed: int) -> Work:
    save(without_vortex(count, seed), path := new_path(), "jsonl")
    command = [sys.executable, "-m", "ricochet_env", "solve", path]
    return counting(count, subprocess.run, command, check=True, capture_output=True)


def importing_numba(count: int, _: int) -> Work:
    return counting(count, subprocess.run, [sys.executable, "-c", "import numba"], check=True)


def q_values(count: int, seed: int) -> Work:
    env: Any = gym.make(ENV, puzzles=one_board(), observation="state").unwrapped
    return counting(count, env.q_values, encode(board_states(count, seed), "state"))


def move_values(count: int, seed: int) -> Work:
    return counting(count, one_board().move_values, board_states(count, seed))


def solver_jobs() -> list[Job]:
    textbook, sizes = Reference("`classic.c`", by_baseline), (20, 1000)
    return [
        Job(
            "`solve`, on deals and on long puzzles",
            "puzzles",
            (300, "long-val"),
            lambda size, seed: on_each(solve, without_vortex(size, seed)),
            textbook,
        ),
        Job("`solve_many`", "puzzles", sizes, solving_many, textbook),
        Job(
            "`solve_many`, variant `full`",
            "puzzles",
            sizes,
            partial(solving_many, variant="full"),
            Reference("`classic`", solving_many),
        ),
        Job(
            "`action_values_batch`",
            "puzzles",
            (20, 200),
            on_deals(action_values_batch),
            Reference("`solve_batch`", on_deals(solve_batch)),
        ),
        Job(
            "`ricochet solve`",
            "puzzles",
            (1, 1000),
            solve_command,
            Reference("importing Numba", importing_numba),
        ),
        Job(
            "`sweep`",
            "goals",
            ("mini", "classic"),
            lambda variant, seed: counting(1, sweep, deal(seed, variant), progress=False),
        ),
        Job(
            "`q_values`, on a sweep",
            "states",
            (100, 100_000),
            q_values,
            Reference("its `move_values`", move_values),
        ),
    ]


# Labels and files


def labelling(count: int, seed: int, swept: bool = False, **keywords: Any) -> Work:
    puzzles, folder = one_board() if swept else None, new_path()
    return lambda: int(label(folder, count, seed=seed, puzzles=puzzles, workers=1, **keywords)["rows"])


def loading(count: int, seed: int) -> Work:
    label(folder := new_path(), count, seed=seed, puzzles=one_board(), workers=1)
    return lambda: sum(len(batch["length"]) for batch in LabelLoader(folder, symmetries=True))


def encoding(count: int, seed: int) -> Work:
    states = board_states(count, seed)
    return on_each(
        lambda first: encode(states.take(slice(first, first + 256)), "planes"), range(0, count, 256), count
    )


def exporting(count: int, seed: int) -> Work:
    os.environ["MINARI_DATASETS_PATH"] = tempfile.mkdtemp()
    return counting(
        count, export_minari, one_board(), "speed-v0", count=count, seed=seed, observation="state"
    )


def reading(count: int, seed: int, read: Callable[[Path], object] = load) -> Work:
    save(deal_many(count, seed), path := new_path(), "jsonl")
    return counting(count, read, path)


def data_jobs() -> list[Job]:
    plain_json = partial(reading, read=lambda path: list(map(json.loads, path.read_text().splitlines())))
    return [
        Job(
            "`label`, deals",
            "rows",
            (100, 2000),
            labelling,
            Reference("`solve_batch`", on_deals(solve_batch)),
        ),
        Job(
            "`label`, from one sweep",
            "rows",
            (1000, 200_000),
            partial(labelling, swept=True),
            Reference("its `move_values`", move_values),
        ),
        Job(
            "`label`, `per_goal=100_000`, sweeps included",
            "rows",
            (100_000,),
            partial(labelling, per_goal=100_000),
        ),
        Job(
            "`LabelLoader`, planes, with symmetries",
            "rows",
            (1000, 100_000),
            loading,
            Reference("`encode`", encoding),
        ),
        Job("`export_minari`, from a sweep", "episodes", (100, 2000), exporting),
        Job("`load`, JSON lines", "puzzles", (10, 2000), reading, Reference("`json.loads`", plain_json)),
    ]


# Agents


def first_legal(puzzle: Puzzle) -> Any:
    return puzzle.legal_moves()[0]


def evaluating(count: int, seed: int, agent: Any, device: str | None = None) -> Work:
    """With all its statistics. Untrained agents lose, and so play every move that is allowed."""
    puzzles = one_board()
    agent = build_network("mlp") if agent == "mlp" else agent
    return counting(count, lambda: evaluate(agent, puzzles, count=count, seed=seed, device=device).summary)


def random_episodes(count: int, seed: int) -> Work:
    return counting(count, batch(count, seed, episodes=1, puzzles="sweep", observation="state"))


@torch.no_grad()
def forward(network: Any, states: torch.Tensor) -> None:
    network(states)


def mlp_episodes(count: int, seed: int) -> Work:
    states = torch.from_numpy(encode(board_states(count, seed), "state")).float()
    return on_each(partial(forward, build_network("mlp")), [states] * EPISODE, count)


def pretrained(count: int, seed: int, device: str, learns: bool = False) -> Work:
    network, states = load_network("pretrained").to(device), pack(deal_many(count, seed))
    if learns:
        return counting(count, lambda: network(states).value.sum().backward())
    return counting(count, network.score, states)


def choosing_moves(count: int, seed: int, name: str, device: str) -> Work:
    agent = load_agent(name, device=device)
    if count == 1:
        return on_each(agent.act, deal_many(50, seed))
    return counting(count, agent.scorer, pack(deal_many(count, seed)))  # type: ignore[attr-defined]


def diagnosing(count: int, seed: int) -> Work:
    env = gym.make(ENV, puzzles=one_board(), observation="state")
    return counting(count, diagnose, env, q=lambda seen: np.zeros((len(seen), 16)), count=count, seed=seed)


def training(steps: int, seed: int, method: str, device: str, network: str = "mlp") -> Work:
    learner = import_module(f"ricochet_agents.training.{method}")
    settings = learner.Settings(network=network, steps=steps, seed=seed, val_puzzles=1, device=device)
    return counting(
        steps, learner.train, settings, new_path(), puzzles=one_board() if network == "mlp" else None
    )


def bare_learner(steps: int, seed: int) -> Work:
    """The least that any learner does: act on each state and fit it once, with no targets, logs or checks."""
    envs = gym.make_vec(ENV, 1024, puzzles=one_board(), observation="state", labels="none")
    network, seen = build_network("mlp"), envs.reset(seed=seed)[0]
    optimizer = torch.optim.Adam(network.parameters(), fused=True)

    def step(_: int) -> None:
        nonlocal seen
        states = torch.from_numpy(seen).float()
        with torch.no_grad():
            seen = envs.step(network(states)[0].argmax(1).numpy())[0]
        for part in states.split(512):
            optimizer.zero_grad()
            network(part)[0].square().mean().backward()
            optimizer.step()

    return on_each(step, range(steps // 1024), steps)


def agent_jobs(device: str) -> list[Job]:
    sizes, stepping = (20, 1000), Reference("`make_vec`", random_episodes)
    batches, steps = (4, 32 if device == "cpu" else 256), (16_384, 131_072)
    return [
        Job("`evaluate`, `random`", "puzzles", sizes, partial(evaluating, agent="random"), stepping),
        Job(
            "`evaluate`, an untrained `mlp`",
            "puzzles",
            sizes,
            partial(evaluating, agent="mlp", device=device),
            Reference("its forward passes", mlp_episodes),
        ),
        Job(
            "`evaluate`, a function of a `Puzzle`",
            "puzzles",
            (20, 200),
            partial(evaluating, agent=first_legal),
            stepping,
        ),
        Job("`evaluate`, `heuristic`", "puzzles", (20, 200), partial(evaluating, agent="heuristic")),
        Job("`diagnose`", "states", (1000, 50_000), diagnosing, Reference("`q_values`", q_values)),
        Job("`pretrained` scores a batch", "states", batches, partial(pretrained, device=device)),
        Job(
            "`pretrained-plain` chooses moves",
            "moves",
            (1, 256),
            partial(choosing_moves, name="pretrained-plain", device=device),
            Reference("`pretrained`", partial(choosing_moves, name="pretrained", device=device)),
        ),
        Job(
            "`pretrained` learns from a batch",
            "states",
            batches,
            partial(pretrained, device=device, learns=True),
        ),
        *(
            Job(
                f"`train {method}`, `mlp`",
                "steps",
                steps,
                partial(training, method=method, device=device),
                Reference("a bare loop", bare_learner),
            )
            for method in ("pqn", "ppo", "dqn")
        ),
        Job(
            "`train imitation`, `routes`, on deals",
            "states",
            (512 if device == "cpu" else 8192,),
            partial(training, method="imitation", device=device, network="routes"),
        ),
    ]


# Text and pictures


def on_new_boards(function: Callable[[Puzzle], object], count: int = 100) -> Prepare:
    return lambda variant, seed: on_each(function, deal_many(count, seed, variant))


def scoring(characters: int, seed: int) -> Work:
    piece = "red moves up (to (0,3), blocked by blue)\n"
    reply = f"<answer>{piece * (characters // len(piece))}</answer>"
    return on_each(lambda puzzle: language.score(puzzle, reply), deal_many(10, seed))


def text_jobs() -> list[Job]:
    variants = ("mini", "classic")
    return [
        Job(
            "`to_pixels`, a new board each time",
            "frames",
            variants,
            on_new_boards(render.to_pixels),
            Reference("`to_image`", on_new_boards(render.to_image, 10)),
        ),
        Job("`to_svg`", "pictures", variants, on_new_boards(render.to_svg)),
        Job("`to_text`", "pictures", variants, on_new_boards(render.to_text)),
        Job("`language.prompt`", "prompts", variants, on_new_boards(language.prompt)),
        Job("`language.score`, by characters", "answers", (200, 19_900), scoring),
    ]


# Only with a GPU


def making_levels(settings: str, seed: int, count: int, in_jax: bool) -> Work:
    generator = PuzzleGenerator.parse(f"generate:walls=random,{settings}")
    if not in_jax:
        return counting(
            count, lambda: [sweep(each, progress=False) for each in generator.sample(count, seed)]
        )
    make = jax.jit(jax.vmap(jax_env(generator, labels="step", levels=1).sample_level))
    work = counting(count, lambda: jax.block_until_ready(make(jax.random.split(jax.random.key(seed), count))))
    work()  # It compiles.
    return work


def without_kernel(count: int, seed: int, **keywords: Any) -> Work:
    return mock.patch.object(gpu, "fits", lambda *_, **__: False)(pretrained(count, seed, **keywords))


def gpu_jobs(device: str) -> list[Job]:
    levels = ("size=8,robots=2", "size=16,robots=2", "size=8,robots=3")
    by_sweeps = Reference("`sample` and `sweep`", partial(making_levels, count=20, in_jax=False))
    jobs = [
        Job("`sample_level`", "levels", levels, partial(making_levels, count=640, in_jax=True), by_sweeps),
        Job(
            "`pretrained` scores, without its kernel", "states", (32,), partial(without_kernel, device=device)
        ),
        Job(
            "`pretrained` learns, without its kernel",
            "states",
            (32,),
            partial(without_kernel, device=device, learns=True),
        ),
    ]
    for variant, observation in ("full", "state"), ("classic", "planes"):
        keywords: dict[str, Any] = {
            "variant": variant,
            "observation": observation,
            "labels": "none",
            "episodes": 1,
        }
        native = Reference("`make_vec`", partial(batch, **keywords))
        for library, prepare in ("JAX", jax_batch), ("torch", partial(batch, make=torch_env, device=device)):
            jobs.append(
                Job(
                    f"{library}, `{variant}`, {observation}",
                    "steps",
                    (16_384,),
                    partial(prepare, **keywords),
                    native,
                )
            )
    return jobs


def all_jobs(device: str) -> dict[str, list[Job]]:
    """By section of the manual's page."""
    return {
        "environments": environment_jobs(device),
        "solver": solver_jobs(),
        "data": data_jobs(),
        "agents": agent_jobs(device),
        "text": text_jobs(),
        "gpu": [] if device == "cpu" else gpu_jobs(device),
    }
