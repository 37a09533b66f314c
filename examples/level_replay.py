"""Prioritised level replay with mutation, wholly compiled, which ranks levels by their true regret.

    pip install ".[jax]" && python examples/level_replay.py --rank exact

Each update plays new levels, replayed ones, and mutants of replayed ones, as in ACCEL (Parker-Holder and
others, arXiv 2203.01302). Elsewhere regret must be estimated from the learner's value errors. Here a move's
regret is 1 plus the distance after it less the distance before it, as every level knows all its distances.
"""

import argparse
import json
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from ricochet_env.functional import jax_env
from ricochet_env.observations import PLANES

SIDE, MOVE_LIMIT, WIDTH = 8, 20, 64
TASK = f"generate:size={SIDE},robots=2,walls=random"
NEW, REPLAYED, MUTATED, STEPS, MINIBATCHES, BUFFER = 64, 128, 64, 24, 12, 2048
GAMMA, LAMBDA, CLIP, ENTROPY, LEARNING_RATE, STALE_SHARE = 0.85, 0.7, 0.2, 0.02, 0.004, 0.3
RANKS = ("exact", "estimated", "none")


def describe_moves(state: Any, planes: jax.Array) -> jax.Array:
    """For each action: the walls, the goal and the other robot in line with its landing, and who moves."""
    seen = planes[jnp.array([PLANES.index(name) for name in ("wall_E", "wall_S", "goal_cell")])]
    seen = jnp.pad(seen, ((0, 0), (SIDE - 1, SIDE - 1), (SIDE - 1, SIDE - 1)))
    goal, finishes = planes[PLANES.index("goal_cell")].argmax(), planes[PLANES.index("goal_robot")].ravel()

    def describe(action: jax.Array, landing: jax.Array) -> jax.Array:
        row, col, span = *divmod(jnp.maximum(landing, 0), SIDE), 2 * SIDE - 1
        across = jax.lax.dynamic_slice(seen, (0, row + SIDE - 1, col), (3, 1, span))
        down = jax.lax.dynamic_slice(seen, (0, row, col + SIDE - 1), (3, span, 1))
        marks = jnp.array([*divmod(goal, SIDE), *divmod(state.cells[1 - action // 4], SIDE)])
        offsets = jax.nn.one_hot(marks - jnp.array([row, col, row, col]) + SIDE - 1, span)
        parts = across, down, offsets, jax.nn.one_hot(action % 4, 4), finishes[state.cells[action // 4]]
        return jnp.concatenate([part.ravel() for part in parts], dtype=jnp.float32)

    return jax.vmap(describe)(jnp.arange(8), state.landings.ravel())


def policy(weights: Any, moves: jax.Array, legal: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each action's log-probability, and the state's value."""
    logits, values = jnp.moveaxis(
        jax.nn.relu(jax.nn.relu(moves @ weights[0]) @ weights[1]) @ weights[2], -1, 0
    )
    log_chances = jax.nn.log_softmax(jnp.where(legal, logits, -1e9))
    return log_chances, (jax.lax.stop_gradient(jnp.exp(log_chances)) * values).sum(-1)


def loss(
    weights: Any, moves: Any, legal: Any, action: Any, old: Any, advantage: Any, target: Any
) -> jax.Array:
    log_chances, value = policy(weights, moves, legal)
    ratio = jnp.exp(jnp.take_along_axis(log_chances, action[:, None], 1)[:, 0] - old)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
    return ((value - target) ** 2 - gain + ENTROPY * (jnp.exp(log_chances) * log_chances).sum(-1)).mean()


def play(env: Any, weights: Any, level: Any, key: jax.Array) -> tuple[Any, dict[str, jax.Array]]:
    """Play one level again and again. Returns what PPO learns from, and the level's score of each kind."""
    auto = env.auto_reset()

    def act(game: Any, key: jax.Array) -> Any:
        state, planes = game
        moves, legal, before = (
            describe_moves(state.episode, planes),
            state.action_mask,
            env.info(state.episode),
        )
        log_chances, value = policy(weights, moves, legal)
        action = jax.random.categorical(key, log_chances)
        state, planes, reward, won, _, info = auto.step(state, action)
        # The reward is γ to the power of the moves left, so V* follows from a distance; -1 is unsolvable.
        best, after = (
            jnp.where(each["distance"] < 0, 0, GAMMA ** each["distance"])
            for each in (before, info["final_info"])
        )
        return (state, planes), (
            (moves, legal, action, log_chances[action]),
            (reward, value, won),
            best - GAMMA * after,
        )

    def look_back(later: Any, step: Any) -> Any:
        (advantage, next_value), (reward, value, won) = later, step
        advantage = reward - value + GAMMA * ~won * (next_value + LAMBDA * advantage)
        return (advantage, value), (advantage, advantage + value)

    (state, planes), (seen, outcomes, lost) = jax.lax.scan(
        act, auto.reset_to(level), jax.random.split(key, STEPS)
    )
    last = policy(weights, describe_moves(state.episode, planes), state.action_mask)[1]
    advantages, targets = jax.lax.scan(look_back, (0.0, last), outcomes, reverse=True)[1]
    # The value that its moves threw away; and the usual estimate of that, the positive value loss.
    scores = {"exact": lost.mean(), "estimated": jax.nn.relu(advantages).mean()}
    return (*seen, advantages, targets), scores


def pick(tree: Any, rows: Any) -> Any:
    return jax.tree.map(lambda array: array[rows], tree)


@partial(jax.jit, static_argnames=("rank", "updates"))
def train(env: Any, key: jax.Array, rank: str, updates: int) -> Any:
    optimizer = optax.chain(
        optax.clip_by_global_norm(0.5),
        optax.adam(optax.linear_schedule(LEARNING_RATE, 0, updates * MINIBATCHES)),
    )
    count = NEW + REPLAYED + MUTATED

    def sample(key: jax.Array, count: int) -> Any:
        return jax.vmap(env.sample_level)(jax.random.split(key, count))

    def learn(batch: Any, learner: Any, rows: jax.Array) -> Any:
        change, moments = optimizer.update(jax.grad(loss)(learner[0], *pick(batch, rows)), learner[1])
        return (optax.apply_updates(learner[0], change), moments), None

    def update(carry: Any, key: jax.Array) -> Any:
        (learner, (kept, scores, ages)), keys = carry, jax.random.split(key, 5)
        by_score = 1 / (1 + jnp.argsort(jnp.argsort(-scores)))
        chances = (1 - STALE_SHARE) * by_score / by_score.sum() + STALE_SHARE * ages / ages.sum()
        again = jax.random.choice(keys[0], BUFFER, (REPLAYED,), replace=False, p=chances)
        if rank == "none":
            levels = sample(keys[1], count)
        else:
            mutants = jax.vmap(env.mutate_level)(
                jax.random.split(keys[2], MUTATED), pick(kept, again[:MUTATED])
            )
            levels = jax.tree.map(
                lambda *parts: jnp.concatenate(parts), pick(kept, again), mutants, sample(keys[1], NEW)
            )

        batch, found = jax.vmap(partial(play, env, learner[0]))(levels, jax.random.split(keys[3], count))
        batch = [column.reshape(count * STEPS, *column.shape[2:]) for column in batch]
        rows = jax.random.permutation(keys[4], count * STEPS).reshape(MINIBATCHES, -1)
        learner = jax.lax.scan(partial(learn, batch), learner, rows)[0]

        if rank != "none":  # The best of the old levels and the new ones stay.
            scores = jnp.append(scores.at[again].set(found[rank][:REPLAYED]), found[rank][REPLAYED:])
            ages = jnp.append((ages + 1).at[again].set(1), jnp.ones(count - REPLAYED))
            both = jax.tree.map(lambda old, new: jnp.concatenate([old, new[REPLAYED:]]), kept, levels)
            kept, scores, ages = pick((both, scores, ages), jax.lax.top_k(scores, BUFFER)[1])
        return (learner, (kept, scores, ages)), None

    keys, inputs = jax.random.split(key, 5), 10 * (2 * SIDE - 1) + 5
    layers = zip(keys, [(inputs, WIDTH), (WIDTH, WIDTH), (WIDTH, 2)], [0.2, 0.15, 0.01], strict=False)
    weights = [scale * jax.random.normal(key, shape) for key, shape, scale in layers]
    carry = (weights, optimizer.init(weights)), (sample(keys[3], BUFFER), jnp.zeros(BUFFER), jnp.ones(BUFFER))
    return jax.lax.scan(update, carry, jax.random.split(keys[4], updates))[0][0][0]


@jax.jit
def score(env: Any, weights: Any, key: jax.Array) -> dict[str, jax.Array]:
    """The shares of the pool that sampled moves solve, and solve optimally."""

    def episode(index: jax.Array, key: jax.Array) -> dict[str, jax.Array]:
        def move(game: Any, key: jax.Array) -> Any:
            action = jax.random.categorical(
                key, policy(weights, describe_moves(*game), game[0].action_mask)[0]
            )
            return env.step(game[0], action)[:2], None

        state = jax.lax.scan(move, env.reset_to(index), jax.random.split(key, MOVE_LIMIT))[0][0]
        won = env.info(state)["is_success"]
        return {"solved": won, "optimal": won & (state.steps == state.optimal_length)}

    count = len(env.levels)
    return jax.tree.map(jnp.mean, jax.vmap(episode)(jnp.arange(count), jax.random.split(key, count)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--rank", choices=RANKS, default="exact", help="none plays only new levels")
    parser.add_argument(
        "--updates", type=int, default=300, help=f"of {(NEW + REPLAYED + MUTATED) * STEPS:,} steps each"
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--split", default="val", help="the held-out boards to score on")
    args = parser.parse_args()
    env = jax_env(TASK, levels=1, labels="step", reward="sparse", max_episode_steps=-1)
    held_out = {
        "any length": jax_env(TASK, split=args.split, levels=2000),
        "6 moves or more": jax_env(TASK, split=args.split, levels=2000, min_length=6),
    }
    for seed in args.seeds:
        training, scoring = jax.random.split(jax.random.key(seed))
        weights = train(env, training, args.rank, args.updates)
        print(
            json.dumps(
                {name: jax.tree.map(float, score(pool, weights, scoring)) for name, pool in held_out.items()}
            ),
            flush=True,
        )


if __name__ == "__main__":
    main()
