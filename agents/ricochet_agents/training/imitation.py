"""Imitation of the solver, with DAgger, or from a folder of labels.

Many episodes are kept going. In each round the solver labels every episode's state with its
distance and all its optimal moves, the network learns from each state once, and each episode moves
on, often by the network's own choice. So the states that its mistakes lead to are labelled too.
"""

import os
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from ricochet_agents.training import TorchRun, TorchSettings, imitation_loss, setting, what_if_loss
from ricochet_env import RicochetError
from ricochet_env.datasets import LabelLoader
from ricochet_env.rules import Batch, pack
from ricochet_env.rules.play import play_moves

_MOST_EMPTY_ROUNDS = 20
_MOST_EFFORT = 10_000_000


@dataclass(frozen=True, kw_only=True)
class Settings(TorchSettings):
    steps: int = setting(
        200_000, "states to learn from; with labels, all the epochs'", low=1, on_state=5_000_000
    )
    batch_size: int = setting(48, "states per update", low=1, high=4096, on_state=512)
    episodes: int = setting(1536, "episodes that are kept going", low=1, high=10**6, on_state=8192)
    learning_rate: float = setting(0.004, "the peak rate, which falls to 0 at the end")
    # Our network soon masters the states near the goal. A plain one is still learning them at the end.
    own_moves: float = setting(0.5, "the share of moves that the network chooses", high=1, plain=0.0)
    focus_length: int = setting(7, "states nearer the goal are thinned out", low=1, plain=1)
    effort: int = setting(30_000, "solver steps per label; harder states are skipped", low=1)
    easy_share: float = setting(1.0, "the share of already mastered states to learn from", low=0.01, high=1)
    epochs: int | None = setting(None, "with labels, instead of steps: passes over them (default: 1)", low=1)
    what_if: float = setting(0.0, "with labels: the weight of the loss for their what-if maps")


class Rollouts:
    """The states of the puzzles that are being played."""

    def __init__(self, run: TorchRun, random: np.random.Generator) -> None:
        self.run, self.random, self.states = run, random, pack([])
        settings = run.settings
        # The defaults of `effort` and `focus_length` suit the game as dealt. Other puzzles need them fitted.
        self.is_fitted = settings.puzzles is None and not (settings.min_length or settings.max_length)
        self.effort, self.focus = settings.effort, settings.focus_length if self.is_fitted else 1

    def label(self) -> Any:
        """The states, topped up and shuffled, with their labels."""
        for _ in range(_MOST_EMPTY_ROUNDS):
            if (found := self._label_once()).batch.size:
                return found
        raise RicochetError(
            "no state was labelled; raise effort or episodes, or lower focus_length or min_length"
        )

    def move_on(self, logits: np.ndarray, optimal: np.ndarray) -> None:
        """Play a move drawn from the policy: from all moves, or from the optimal ones only."""
        own = self.random.random((len(logits), 1)) < self.run.settings.own_moves
        draws = np.where(own | optimal, logits + self.random.gumbel(size=logits.shape), -np.inf)
        self.states = play_moves(self.states, draws.argmax(axis=1))

    def _label_once(self) -> Any:
        settings = self.run.settings
        # A round takes as long whatever the effort, and a short run needs few episodes.
        room = (settings.episodes - self.states.size) * settings.effort // self.effort
        batch = Batch.join([self.states, self.run.draw(2 * max(1, min(room, settings.steps)))])
        # Keep a state with the chance (length / focus) ** power.
        # So new ones are thinned hard, and running ones gently.
        power = np.where(np.arange(batch.size) < self.states.size, 0.75, 3)
        shortest = self.focus * self.random.random(batch.size) ** (1 / power)
        order = self.random.permutation(batch.size)
        found = self.run.label(batch.take(order), min_length=shortest[order], effort=self.effort)
        if not self.is_fitted and 2 * found.given_up > batch.size and self.effort < _MOST_EFFORT:
            self.effort *= 4
        elif not self.is_fitted and found.batch.size:
            self.is_fitted, self.focus = True, min(settings.focus_length, np.quantile(found.lengths, 0.75))
        self.states = found.batch
        return found


def chance_of_optimal(logits: np.ndarray, optimal: np.ndarray) -> np.ndarray:
    return np.exp(logits, where=optimal, out=np.zeros_like(logits)).sum(axis=1)


def learn(
    run: TorchRun, optimizer: torch.optim.Optimizer, found: Any, random: np.random.Generator
) -> np.ndarray:
    """Learn from some labelled states once, and log. It gives the log-probabilities of their moves."""
    settings, model, count = run.settings, run.model, found.batch.size
    progress = run.progress * (1 - count / run.step)  # As it was before these states were counted.
    rate = settings.learning_rate * min(1, (run.step - count + 1000) / 5000, (1 - progress) / 0.7)
    for group in optimizer.param_groups:
        group["lr"] = rate

    logits, distances = np.empty(found.optimal.shape, np.float32), np.zeros(count, np.float32)
    chance = np.ones(count, np.float32)
    if settings.easy_share < 1:
        # A look costs a quarter of an update. So look first, and update mostly where there is doubt.
        logits, distances = model.score(found.batch)
        chance = np.minimum(1, settings.easy_share + 3 * (1 - chance_of_optimal(logits, found.optimal)))
    chosen = np.flatnonzero(random.random(count) < chance)

    for rows in np.array_split(chosen, -(-len(chosen) // settings.batch_size)) if len(chosen) else ():
        rows = rows.repeat(2) if len(rows) == 1 else rows  # Batch normalisation needs two.
        part = found.take(rows)
        output = model(part.batch)
        loss = imitation_loss(output, part.lengths, part.optimal, 1 / chance[rows])
        if settings.what_if:
            loss = loss + settings.what_if * what_if_loss(output, part.lengths, part.what_if)
        model.zero_grad()
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        logits[rows] = output.logits.detach().log_softmax(1).cpu().numpy()
        if output.value is not None:
            distances[rows] = -output.value.detach().cpu().numpy()

    metrics = {
        "train/policy_loss": -np.log(chance_of_optimal(logits, found.optimal) + 1e-9).mean(),
        "train/accuracy": found.optimal[np.arange(count), logits.argmax(axis=1)].mean(),
        "train/length": found.lengths.mean(),
        "train/chosen": len(chosen) / count,
        "train/rate": rate,
    }
    if run.has_value:
        metrics["train/distance_error"] = np.abs(distances - found.lengths).mean()
    run.log(metrics)
    return logits


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> TorchRun:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    if (settings.epochs or settings.what_if) and not settings.labels:
        raise RicochetError("epochs and what_if: they need a folder of labels, so give labels too")
    if settings.epochs and settings.steps:
        raise RicochetError("epochs and steps: give one of them")
    if settings.labels and not settings.steps:
        rows = sum(LabelLoader(path).contents.rows for path in settings.label_folders)
        steps = (settings.epochs or 1) * rows
        settings = replace(settings, steps=steps, epochs=None)
    with TorchRun(out, "imitation", settings=settings, network=network, puzzles=puzzles) as run:
        settings, random = run.settings, np.random.default_rng(run.seed)
        optimizer = run.optimizer(run.model.parameters(), settings.learning_rate)
        run.keep(model=run.model, optimizer=optimizer)
        run.watch_network("v")
        if settings.labels:
            for found in run.label_batches(8 * settings.batch_size, what_if=settings.what_if > 0):
                if found.batch.size:
                    learn(run, optimizer, found, random)
        episodes = Rollouts(run, random)
        while run.progress < 1:
            found = episodes.label()
            episodes.move_on(learn(run, optimizer, found, random), found.optimal)
    return run
