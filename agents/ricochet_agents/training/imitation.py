"""Imitation of the solver, with DAgger.

A pool of episodes is kept going. In each round the solver labels every episode's state with its
distance and all its optimal moves, the network learns from each state once, and each episode moves
on, often by the network's own choice. So the states that its mistakes lead to are labelled too.
"""

import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ricochet_agents.network import ILLEGAL, Output
from ricochet_agents.network.hardware import pick_device
from ricochet_agents.network.planes import as_batch_network
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run, first_network, gives_value, open_run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_agents.training.task import Task, task_of
from ricochet_env.datasets.sources import EFFORT
from ricochet_env.rules import Batch, RicochetError, children, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import play_moves
from ricochet_env.solver import LIMIT, OPTIMAL, solve_batch

_MOST_EMPTY_ROUNDS = 20
_TRIAL_PUZZLES = 8


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    variant: str = setting("classic", "variants to learn, with commas; name one twice to double its share")
    steps: int = setting(200_000, "states to label", low=1)
    batch_size: int = setting(48, "states per update", low=1, high=4096)
    episodes: int = setting(1536, "episodes in the pool", low=1, high=10**6)
    learning_rate: float = setting(0.004, "the peak rate, which falls to 0 at the end")
    own_moves: float = setting(0.5, "the share of moves that the network chooses", high=1)
    focus_length: int = setting(7, "states nearer the goal than this are thinned out", low=1)
    effort: int = setting(30_000, "solver steps per label; harder states are skipped", low=1)
    easy_share: float = setting(1.0, "the share of already mastered states to learn from", low=0.01, high=1)


class Episodes:
    """The pool: states of the task's puzzles, and their labels."""

    def __init__(self, settings: Settings, task: Task | list[str]) -> None:
        self.settings, self.random = settings, np.random.default_rng(settings.seed)
        self.task = task if isinstance(task, Task) else task_of(settings, task)
        self.pool = pack([])
        # The defaults of `effort` and `focus_length` suit the game as dealt. Other puzzles need them fitted.
        self._as_dealt = self.task.fingerprint is None and not settings.lengths.filters
        self.effort = settings.effort if self._as_dealt else self._fitting_effort()

    def label(self) -> tuple[Batch, np.ndarray, np.ndarray]:
        """The pool, topped up and shuffled; each state's distance; and its optimal moves as bool (N, 20)."""
        for _ in range(_MOST_EMPTY_ROUNDS):
            batch, lengths, optimal = self._label_once()
            if batch.size:
                return batch, lengths, optimal
        raise RicochetError(
            "no state was labelled; raise effort or episodes, or lower focus_length or min_length"
        )

    def move_on(self, logits: np.ndarray, optimal: np.ndarray) -> None:
        """Play a move drawn from the policy: from all moves, or from the optimal ones only.

        States beyond those that have logits wait for the next round.
        """
        own = self.random.random((len(logits), 1)) < self.settings.own_moves
        draws = np.where(own | optimal, logits + self.random.gumbel(size=logits.shape), -np.inf)
        moves = np.full(self.pool.size, -1)
        moves[: len(logits)] = draws.argmax(axis=1)
        self.pool = play_moves(self.pool, moves)

    def _label_once(self) -> tuple[Batch, np.ndarray, np.ndarray]:
        settings = self.settings
        # A round takes about as long whatever the effort, and a short run needs no full pool.
        room = (settings.episodes - self.pool.size) * settings.effort // self.effort
        room = room if self._as_dealt else min(room, settings.steps)
        # Short puzzles are soon learned, so most are dropped. Half of the deals survive that.
        batch = Batch.join([self.pool, self.task.deal(2 * max(room, 1), self.random)])
        fresh = np.arange(batch.size) >= self.pool.size
        lengths, optimal = self._look_up(batch) or self._solve(batch)
        usable = (
            (lengths > 0) & (lengths >= fresh * settings.min_length) & (lengths <= settings.lengths.longest)
        )
        focus = settings.focus_length
        if not self._as_dealt and usable.any():
            focus = min(focus, np.quantile(lengths[usable], 0.75))
        chance = (usable * lengths / focus) ** np.where(fresh, 3, 0.75)
        order = self.random.permutation(np.flatnonzero(self.random.random(batch.size) < chance))
        self.pool = batch.take(order)
        return self.pool, lengths[order], optimal[order]

    def _solve(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each state's length, or -1 for none within the limits; and its optimal moves."""
        labels = solve_batch(batch, self.settings.lengths.max_length, effort=self.effort, first_moves=True)
        optimal = (labels.first_moves[:, None] >> np.arange(MOVE_CODES) & 1).astype(bool)
        return np.where(labels.status == OPTIMAL, labels.length, -1), optimal

    def _look_up(self, batch: Batch) -> tuple[np.ndarray, np.ndarray] | None:
        """The same without a search, if the task knows its lengths."""
        if (lengths := self.task.known_lengths(batch)) is None:
            return None
        after, parents, moves = children(batch)
        optimal = np.zeros((batch.size, MOVE_CODES), bool)
        optimal[parents, moves] = self.task.known_lengths(after) == lengths[parents] - 1
        return lengths, optimal

    def _fitting_effort(self) -> int:
        """The setting, raised until it is enough for half of some of the task's puzzles."""
        effort, trial = self.settings.effort, self.task.trial(_TRIAL_PUZZLES)
        if self._look_up(trial):
            return effort
        while effort < EFFORT and (solve_batch(trial, effort=effort).status == LIMIT).mean() > 0.5:
            effort *= 4
        return effort


def loss_of(
    output: Output,
    lengths: torch.Tensor,
    optimal: torch.Tensor,
    weights: torch.Tensor,
    with_distance: bool = True,
) -> torch.Tensor:
    # Any optimal move will do, so their summed probability is what counts. A little weight on each
    # of them keeps the policy from forgetting the alternatives.
    any_optimal = -(weights * output.logits.masked_fill(~optimal, ILLEGAL).logsumexp(1)).mean()
    each_optimal = -((output.logits * optimal).sum(1) / optimal.sum(1)).mean()
    distance = functional.smooth_l1_loss(output.distance, lengths.float()) if with_distance else 0
    return 0.8 * any_optimal + 0.2 * each_optimal + 0.2 * distance


def chance_of_optimal(logits: np.ndarray, optimal: np.ndarray) -> np.ndarray:
    return np.exp(logits, where=optimal, out=np.zeros_like(logits)).sum(axis=1)


def train(
    settings: Settings, out: str | os.PathLike[str], *, network: Any = None, puzzles: Any = None
) -> Run:
    """Train into the folder `out`, or go on with the same run there.

    `network` and `puzzles` replace those of the settings. A module given is itself trained.
    """
    settings = settings.overridden(network=network, puzzles=puzzles)
    task = task_of(settings, settings.variant.split(","))
    device = pick_device(settings.device)
    module = first_network(settings, task, teaches_distance=True, out=out).to(device).train()
    model, with_distance = as_batch_network(module), gives_value(module, task)
    optimizer = OPTIMIZERS[settings.optimizer](model.parameters(), settings.learning_rate)
    validation = task.validation(settings)
    episodes = Episodes(settings, task)
    with open_run(out, "imitation", settings, settings.steps, task, module) as run:
        run.begin(model, optimizer, validation)
        episodes.random = np.random.default_rng(run.seed)
        torch.manual_seed(run.seed)
        while run.progress < 1:
            batch, lengths, optimal = episodes.label()
            used = slice(run.steps_before_validation(batch.size))
            batch, lengths, optimal = batch.take(used), lengths[used], optimal[used]
            rate = settings.learning_rate * min(1, (run.step + 1000) / 5000, (1 - run.progress) / 0.7)
            for group in optimizer.param_groups:
                group["lr"] = rate

            logits, distances = np.empty(optimal.shape, np.float32), np.empty(len(lengths), np.float32)
            chance = np.ones(len(lengths), np.float32)
            if settings.easy_share < 1:
                # A look costs a quarter of an update. So look first, and update mostly where there is doubt.
                logits, distances = model.score(batch)
                chance = np.minimum(1, settings.easy_share + 3 * (1 - chance_of_optimal(logits, optimal)))
            chosen = np.flatnonzero(episodes.random.random(len(chance)) < chance)

            for rows in np.array_split(chosen, -(-len(chosen) // settings.batch_size)) if len(chosen) else ():
                rows = rows.repeat(2) if len(rows) == 1 else rows  # Batch normalisation needs two.
                output = model(batch.take(rows))
                length, moves, weight = (
                    torch.from_numpy(array[rows]).to(device) for array in (lengths, optimal, 1 / chance)
                )
                model.zero_grad()
                loss_of(output, length, moves, weight, with_distance).backward()
                torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
                optimizer.step()
                logits[rows], distances[rows] = (part.detach().cpu().numpy() for part in output[:2])
            episodes.move_on(logits, optimal)

            metrics = {
                "train/policy_loss": -np.log(chance_of_optimal(logits, optimal) + 1e-9).mean(),
                "train/accuracy": optimal[np.arange(len(logits)), logits.argmax(axis=1)].mean(),
                "train/length": lengths.mean(),
                "train/chosen": len(chosen) / len(lengths),
                "train/rate": rate,
            }
            if with_distance:
                metrics["train/distance_error"] = np.abs(distances - lengths).mean()
            run.advance(run.step + len(lengths), metrics)
    return run
