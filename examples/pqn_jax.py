"""Q(λ) on one board, with the environment and the learner in one compiled JAX function.

    pip install ".[jax]"
    ricochet train examples/pqn_jax.py --puzzles sweep:board-medium --out runs/jax

It is the method of `ricochet train pqn`, and its network is much like `mlp`. It needs no torch.
"""

import contextlib
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax

from ricochet_agents.training import Run, RunSettings, setting
from ricochet_env import RicochetError
from ricochet_env.observations import STATE_FIELDS

ROLLOUT_STEPS, MOVE_FEATURES, MOST_UPDATES_AT_ONCE = 8, 16, 64
GOAL_ROBOT = STATE_FIELDS.index("goal_robot")
ADAM = optax.scale_by_adam()


@dataclass(frozen=True, kw_only=True)
class Settings(RunSettings):
    steps: int = setting(10_000_000, "environment steps, for each seed", low=1)
    num_seeds: int = setting(1, "seeds to train at once, from --seed on; each gets a folder", low=1)
    num_envs: int | None = setting(None, "environments (default: 2,048, or 8,192 on a GPU)", low=16)
    minibatches: int = setting(16, "gradient updates for each rollout", low=1)
    width: int = setting(256, "of each hidden layer", low=1)
    layers: int = setting(1, "hidden layers", low=1)
    learning_rate: float = setting(0.016, "the first rate, which falls to 0 at the end")
    gamma: float = setting(0.9, "the discount", high=1)
    q_lambda: float = setting(0.5, "the weight of later rewards in a target, against the next value", high=1)
    exploration: float = setting(0.3, "the final share of random moves", high=1)


class Network(NamedTuple):
    """It sums an embedding for each robot's cell. A move's Q is a product with an embedding of that move."""

    side: int
    colors: tuple[int, ...]

    def new_weights(self, seed: int, width: int, layers: int) -> dict[str, np.ndarray]:
        side, normal = self.side, np.random.default_rng(seed).normal
        weights = {
            "cells": normal(0, 0.1, (2, side, side, width)),
            "rows": normal(0, 0.1, (2, side, 1, width)),
            "cols": normal(0, 0.1, (2, 1, side, width)),
            "gain": np.ones((layers, width)),
            "shift": np.zeros((layers, width)),
            "out": normal(0, 0.03, (width, 1 + MOVE_FEATURES)),
            "bias": np.zeros(1 + MOVE_FEATURES),
            "moves": normal(0, 0.03, (2 * side * side, 4, MOVE_FEATURES)),
        }
        weights |= {f"layer {k}": normal(0, 0.1, (width, width)) for k in range(1, layers)}
        return {name: values.astype(np.float32) for name, values in weights.items()}

    def tokens(self, observations: jax.Array) -> jax.Array:
        """(states, robots): each robot's cell, and whether it is a helper."""
        colors, observations = np.array(self.colors), observations.astype(jnp.int32)
        helps = observations[:, GOAL_ROBOT, None] != colors
        return (helps * self.side + observations[:, 2 * colors]) * self.side + observations[:, 2 * colors + 1]

    def features(self, weights: Any, tokens: jax.Array) -> tuple[jax.Array, jax.Array]:
        """What all of a state's Q-values share, and the features that tell its moves apart."""
        table = (weights["cells"] + weights["rows"] + weights["cols"]).reshape(2 * self.side**2, -1)
        hidden = sum(table[tokens[:, robot]] for robot in range(len(self.colors)))
        for k, (gain, shift) in enumerate(zip(weights["gain"], weights["shift"], strict=True)):
            hidden = hidden @ weights[f"layer {k}"] if k else hidden
            hidden = jax.nn.relu(jax.nn.standardize(hidden) * gain + shift)
        out = hidden @ weights["out"] + weights["bias"]
        return out[:, 0], out[:, 1:]

    def q(self, weights: Any, tokens: jax.Array) -> jax.Array:
        """(states, actions)."""
        base, features = self.features(weights, tokens)
        moves = weights["moves"][tokens].reshape(len(tokens), -1, MOVE_FEATURES)
        return base[:, None] + (moves * features[:, None]).sum(2)

    def q_of_action(self, weights: Any, tokens: jax.Array, actions: jax.Array) -> jax.Array:
        """(states,). The same as picking from `q`, with a sixteenth of the embeddings' gradient."""
        base, features = self.features(weights, tokens)
        moves = weights["moves"][tokens[jnp.arange(len(tokens)), actions // 4], actions % 4]
        return base + (moves * features).sum(1)


class Step(NamedTuple):
    """Of all the environments. A rollout is one whose arrays have a first axis for the steps."""

    tokens: jax.Array
    actions: jax.Array
    values: jax.Array
    rewards: jax.Array
    won: jax.Array
    cut: jax.Array


def update(
    settings: Settings, network: Network, env: Any, learner: Any, games: Any, key: Any, progress: Any
) -> Any:
    """Play a rollout, and learn from each of its steps once."""

    def best(tokens: jax.Array, legal: jax.Array) -> tuple[jax.Array, jax.Array]:
        q = jnp.where(legal, network.q(learner["weights"], tokens), -1e4)
        return q.max(1), q.argmax(1)

    def act(carry: Any, key: jax.Array) -> Any:
        (states, observations), at_cut = carry
        tokens, legal = network.tokens(observations), states.action_mask
        values, actions = best(tokens, legal)
        chance, choice = jax.random.uniform(key, (2, len(tokens)))
        counts = legal.astype(jnp.int32).cumsum(1)
        at_random = (counts <= choice[:, None] * counts[:, -1:]).sum(1)
        actions = jnp.where(chance < jnp.maximum(settings.exploration, 1 - 20 * progress), at_random, actions)
        states, observations, rewards, won, cut, info = jax.vmap(env.step)(states, actions)
        # Where time ran out, the next episode has begun, so the state that was reached is in `info`.
        reached = network.tokens(info["final_obs"]), info["final_state"].action_mask
        at_cut = jax.tree.map(partial(jnp.where, cut[:, None]), reached, at_cut)
        return ((states, observations), at_cut), Step(tokens, actions, values, rewards, won, cut & ~won)

    def look_back(ahead: jax.Array, step: Step) -> Any:
        # A rollout is shorter than the time limit, so it cuts off at most one episode of an environment.
        target = step.rewards + settings.gamma * ~step.won * jnp.where(step.cut, values_at_cut, ahead)
        return step.values + settings.q_lambda * (target - step.values), target

    def learn(learner: Any, batch: Any) -> Any:
        tokens, actions, targets = batch

        def loss(weights: Any) -> jax.Array:
            return ((network.q_of_action(weights, tokens, actions) - targets) ** 2).mean()

        error, gradient = jax.value_and_grad(loss)(learner["weights"])
        change, adam = ADAM.update(gradient, learner["adam"])
        rate = settings.learning_rate * (1 - progress)
        return {
            "weights": jax.tree.map(lambda w, c: w - rate * c, learner["weights"], change),
            "adam": adam,
        }, error

    unused = network.tokens(games[1]), games[0].action_mask
    (games, at_cut), rollout = jax.lax.scan(act, (games, unused), jax.random.split(key, ROLLOUT_STEPS))
    values_at_cut, last_values = best(*at_cut)[0], best(network.tokens(games[1]), games[0].action_mask)[0]
    targets = jax.lax.scan(look_back, last_values, rollout, reverse=True)[1]
    # The environments are independent, so every n-th step makes as good a minibatch as a shuffle does.
    batches = [
        part.reshape(-1, settings.minibatches, *part.shape[2:]).swapaxes(0, 1)
        for part in (rollout.tokens, rollout.actions, targets)
    ]
    learner, errors = jax.lax.scan(learn, learner, batches)
    return learner, games, errors.mean()


def stretch(settings: Settings, network: Network, env: Any, schedule: Any, *of_each_seed: Any) -> Any:
    """Several updates for each seed. Their number is an argument, so that it is compiled only once."""
    updates, progress, progress_an_update = schedule

    def for_one_seed(given: Any) -> Any:
        learner, games, (seed, done) = given

        def once(number: jax.Array, carry: Any) -> Any:
            key = jax.random.fold_in(jax.random.key(seed), done + number)
            return update(
                settings,
                network,
                env,
                *carry[:2],
                key,
                jnp.minimum(1, progress + number * progress_an_update),
            )

        return jax.lax.fori_loop(0, updates, once, (learner, games, jnp.float32(0)))

    # On a CPU `vmap` makes each seed's steps three times as dear, even if there is only one.
    is_alone = len(of_each_seed[-1]) == 1
    return jax.lax.map(for_one_seed, of_each_seed) if is_alone else jax.vmap(for_one_seed)(of_each_seed)


def train(settings: Settings, folder: str) -> list[Run]:
    settings = replace(
        settings, num_envs=settings.num_envs or (2048 if jax.default_backend() == "cpu" else 8192)
    )
    steps_an_update = settings.num_envs * ROLLOUT_STEPS
    if steps_an_update % settings.minibatches or steps_an_update > settings.steps:
        raise RicochetError(
            f"a rollout has {steps_an_update} steps: minibatches must divide it, and steps hold it"
        )

    with contextlib.ExitStack() as stack:
        runs, learners, games = [], [], []
        for seed in range(settings.seed, settings.seed + settings.num_seeds):
            out = Path(folder, f"seed-{seed}" if settings.num_seeds > 1 else "")
            run = stack.enter_context(Run(out, "pqn-jax", settings=settings, seed=seed))
            env = run.jax_env(observation="state", gamma=settings.gamma).auto_reset()
            games.append(
                jax.jit(jax.vmap(env.reset))(jax.random.split(jax.random.key(run.seed), settings.num_envs))
            )
            colors = np.flatnonzero(np.asarray(games[0][1])[0, 0:10:2] >= 0)
            network = Network(max(run.size.rows, run.size.cols), tuple(colors.tolist()))
            weights = network.new_weights(seed, settings.width, settings.layers)
            learners.append({"weights": weights, "adam": jax.jit(ADAM.init)(weights)})
            run.keep(learner=learners[-1])
            run.watch(q=partial(q_of_observations, network, learners[-1]))
            run.step_size = steps_an_update
            runs.append(run)

        compiled, games = jax.jit(partial(stretch, settings, network)), stacked(games)
        while going := [run for run in runs if run.progress < 1]:
            # A kill can leave some seeds a stretch behind. Then only those keep what is learned.
            first = min(going, key=lambda run: run.step)
            behind = [run for run in going if run.step == first.step]
            updates = min(MOST_UPDATES_AT_ONCE, max(1, first.steps_to_go() // steps_an_update))
            schedule = updates, first.progress, steps_an_update / first.total_steps
            seeds = np.array([[run.seed, run.step // steps_an_update] for run in runs])
            for run in behind:
                run.report(updates * steps_an_update)
            learned, games, errors = compiled(env, schedule, stacked(learners), games, seeds)
            for index, run in enumerate(runs):
                if run in behind:
                    learners[index].update(
                        jax.tree.map(lambda each, index=index: np.asarray(each)[index], learned)
                    )
                    run.log({"train/loss": np.asarray(errors)[index]})
    return runs


def q_of_observations(network: Network, learner: Any, observations: np.ndarray) -> jax.Array:
    return _compiled_q(network, learner["weights"], observations)


@partial(jax.jit, static_argnums=0)
def _compiled_q(network: Network, weights: Any, observations: jax.Array) -> jax.Array:
    return network.q(weights, network.tokens(observations))


@jax.jit
def stacked(trees: list[Any]) -> Any:
    return jax.tree.map(lambda *leaves: jnp.stack(leaves), *trees)
