"""PPO on Mini, with the environment and the whole of training in one compiled JAX function.

    pip install ".[jax]" && python examples/ppo_jax.py

The network is tiny. It scores each move from the row and the column of the cell where that move ends.
"""

import argparse
import time
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from ricochet_env.functional import jax_env
from ricochet_env.observations import PLANES

ENVS, STEPS, EPOCHS, MINIBATCHES, WIDTH = 256, 16, 2, 8, 64
GAMMA, LAMBDA, CLIP, ENTROPY, LEARNING_RATE = 0.85, 0.7, 0.2, 0.01, 0.004
SIDE, MOVE_LIMIT = 8, 40
SEEN = [PLANES.index(name) for name in ("wall_E", "wall_S", "goal_cell", "robot_red", "robot_green")]
INPUTS = 2 * (2 * SIDE - 1) * len(SEEN) + 2 * (2 * SIDE - 1) + 4 + 1


def describe_moves(state: Any, planes: jax.Array) -> jax.Array:
    """(actions, INPUTS): what lies in line with each landing, where the goal is, and which way it goes."""
    padded = jnp.pad(planes[jnp.array(SEEN)], ((0, 0), (SIDE - 1, SIDE - 1), (SIDE - 1, SIDE - 1)))
    goal_row, goal_col = divmod(planes[PLANES.index("goal_cell")].argmax(), SIDE)
    finishes = planes[PLANES.index("goal_robot")].ravel()[state.cells]

    def describe(action: jax.Array, landing: jax.Array) -> jax.Array:
        row, col, span = *divmod(jnp.maximum(landing, 0), SIDE), 2 * SIDE - 1
        across = jax.lax.dynamic_slice(padded, (0, row + SIDE - 1, col), (len(SEEN), 1, span))
        down = jax.lax.dynamic_slice(padded, (0, row, col + SIDE - 1), (len(SEEN), span, 1))
        to_goal = jax.nn.one_hot(jnp.array([goal_row - row, goal_col - col]) + SIDE - 1, span)
        parts = across, down, to_goal, jax.nn.one_hot(action % 4, 4), finishes[action // 4]
        return jnp.concatenate([part.ravel() for part in parts], dtype=jnp.float32)

    return jax.vmap(describe)(jnp.arange(state.landings.size), state.landings.ravel())


def new_weights(key: jax.Array) -> list[tuple[jax.Array, jax.Array]]:
    shapes, scales = [(INPUTS, WIDTH), (WIDTH, WIDTH), (WIDTH, 2)], [0.2, 0.15, 0.01]
    layers = zip(jax.random.split(key, 3), shapes, scales, strict=True)
    return [(scale * jax.random.normal(key, shape), jnp.zeros(shape[1])) for key, shape, scale in layers]


def policy(weights: Any, moves: jax.Array, legal: jax.Array) -> tuple[jax.Array, jax.Array]:
    """Each action's log-probability, and the state's value."""
    for matrix, bias in weights[:-1]:
        moves = jax.nn.relu(moves @ matrix + bias)
    logits, values = jnp.moveaxis(moves @ weights[-1][0] + weights[-1][1], -1, 0)
    log_chances = jax.nn.log_softmax(jnp.where(legal, logits, -1e9))
    return log_chances, (jax.lax.stop_gradient(jnp.exp(log_chances)) * values).sum(-1)


def loss(
    weights: Any, moves: Any, legal: Any, action: Any, old: Any, advantage: Any, target: Any
) -> jax.Array:
    log_chances, value = policy(weights, moves, legal)
    ratio = jnp.exp(jnp.take_along_axis(log_chances, action[:, None], 1)[:, 0] - old)
    advantage = (advantage - advantage.mean()) / (advantage.std() + 1e-8)
    gain = jnp.minimum(ratio * advantage, ratio.clip(1 - CLIP, 1 + CLIP) * advantage)
    entropy = -(jnp.exp(log_chances) * log_chances).sum(-1)
    return ((value - target) ** 2 - gain - ENTROPY * entropy).mean()


@partial(jax.jit, static_argnames="updates")
def train(env: Any, weights: Any, key: jax.Array, updates: int) -> Any:
    schedule = optax.linear_schedule(LEARNING_RATE, 0, updates * EPOCHS * MINIBATCHES)
    optimizer = optax.chain(optax.clip_by_global_norm(0.5), optax.adam(schedule))

    def act(weights: Any, games: Any, key: jax.Array) -> Any:
        state, planes = games
        moves, legal = jax.vmap(describe_moves)(state.episode, planes), state.action_mask
        log_chances, value = policy(weights, moves, legal)
        action = jax.random.categorical(key, log_chances)
        state, planes, reward, won, out_of_time, info = jax.vmap(env.step)(state, action)
        # Where time ran out, the value of the state that was reached stands for the rest.
        final = info["final_state"]
        rest = policy(weights, jax.vmap(describe_moves)(final, info["final_obs"]), final.action_mask)[1]
        reward += GAMMA * rest * (out_of_time & ~won)
        taken = log_chances[jnp.arange(ENVS), action]
        return (state, planes), ((moves, legal, action, taken), (reward, value, won | out_of_time))

    def look_back(later: Any, step: Any) -> Any:
        (advantage, next_value), (reward, value, ended) = later, step
        advantage = reward - value + GAMMA * ~ended * (next_value + LAMBDA * advantage)
        return (advantage, value), (advantage, advantage + value)

    def learn(batch: Any, learner: Any, rows: jax.Array) -> Any:
        weights, moments = learner
        gradient = jax.grad(loss)(weights, *(column[rows] for column in batch))
        change, moments = optimizer.update(gradient, moments)
        return (optax.apply_updates(weights, change), moments), None

    def update(carry: Any, key: jax.Array) -> Any:
        (learner, games), (acting, shuffling) = carry, jax.random.split(key)
        games, (seen, outcomes) = jax.lax.scan(
            partial(act, learner[0]), games, jax.random.split(acting, STEPS)
        )
        state, planes = games
        last = policy(learner[0], jax.vmap(describe_moves)(state.episode, planes), state.action_mask)[1]
        targets = jax.lax.scan(look_back, (0 * last, last), outcomes, reverse=True)[1]
        batch = [column.reshape(STEPS * ENVS, *column.shape[2:]) for column in (*seen, *targets)]
        rows = jnp.tile(jnp.arange(STEPS * ENVS), (EPOCHS, 1))
        rows = jax.random.permutation(shuffling, rows, 1, independent=True).reshape(EPOCHS * MINIBATCHES, -1)
        return (jax.lax.scan(partial(learn, batch), learner, rows)[0], games), None

    starts, later = jax.random.split(key)
    carry = (weights, optimizer.init(weights)), jax.vmap(env.reset)(jax.random.split(starts, ENVS))
    return jax.lax.scan(update, carry, jax.random.split(later, updates))[0][0][0]


@jax.jit
def score(env: Any, weights: Any, key: jax.Array) -> tuple[jax.Array, jax.Array]:
    """The shares of the pool that sampled moves solve, and solve optimally."""

    def play(level: jax.Array, key: jax.Array) -> tuple[jax.Array, jax.Array]:
        def move(game: Any, key: jax.Array) -> Any:
            log_chances = policy(weights, describe_moves(*game), game[0].action_mask)[0]
            state, planes, _, won, _, _ = env.step(game[0], jax.random.categorical(key, log_chances))
            return (state, planes), won

        game = env.reset_to(level)
        wins = jax.lax.scan(move, game, jax.random.split(key, MOVE_LIMIT))[1]
        return wins.any(), wins[env.info(game[0])["optimal_length"] - 1]

    solved, optimal = jax.vmap(play)(jnp.arange(len(env.levels)), jax.random.split(key, len(env.levels)))
    return solved.mean(), optimal.mean()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--updates", type=int, default=200, help=f"of {ENVS * STEPS:,} steps each")
    parser.add_argument("--levels", type=int, default=50_000, help="the training puzzles")
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    first, training, scoring = jax.random.split(jax.random.key(args.seed), 3)
    env = jax_env(variant="mini", reward="sparse", levels=args.levels, max_episode_steps=12).auto_reset()
    untrained, start = new_weights(first), time.perf_counter()
    trained = jax.block_until_ready(train(env, untrained, training, args.updates))
    print(f"{args.updates * ENVS * STEPS:,} steps in {time.perf_counter() - start:.0f} s, with compiling")
    unseen = jax_env(variant="mini", split="val", levels=1000)
    for name, weights in ("untrained", untrained), ("trained", trained):
        solved, optimal = score(unseen, weights, scoring)
        print(f"{name}, on 1,000 validation puzzles: {solved:.1%} solved, {optimal:.1%} optimally")


if __name__ == "__main__":
    main()
