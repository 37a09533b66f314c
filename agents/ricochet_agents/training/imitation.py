"""Imitation of the solver, with DAgger.

Many episodes are kept going. In each round the solver labels every episode's state with its
distance and all its optimal moves, the network learns from each state once, and each episode moves
on, often by the network's own choice. So the states that its mistakes lead to are labelled too.
"""

import functools
import os
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ricochet_agents.network import ILLEGAL, Network, Output
from ricochet_agents.network.planes import as_batch_network
from ricochet_agents.training.first_network import gives_value
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_agents.training.validation import distance_estimates
from ricochet_env.puzzles import Source
from ricochet_env.puzzles.ranges import EFFORT
from ricochet_env.rules import Batch, RicochetError, children, pack
from ricochet_env.rules.moves import MOVE_CODES
from ricochet_env.rules.play import mask_bits, play_moves
from ricochet_env.solver import LIMIT, solve_batch

_MOST_EMPTY_ROUNDS = 20
_TRIAL_PUZZLES = 8


@dataclass(frozen=True, kw_only=True)
class Settings(CommonSettings):
    steps: int = setting(200_000, "states to label", low=1, on_state=5_000_000)
    batch_size: int = setting(48, "states per update", low=1, high=4096, on_state=512)
    episodes: int = setting(1536, "episodes that are kept going", low=1, high=10**6, on_state=8192)
    learning_rate: float = setting(0.004, "the peak rate, which falls to 0 at the end")
    own_moves: float | None = setting(
        None, "the share of moves that the network chooses (default: 0.5, but 0 for a plain network)", high=1
    )
    focus_length: int | None = setting(
        None, "states nearer the goal are thinned out (default: 7, but 1 for a plain network)", low=1
    )
    effort: int = setting(30_000, "solver steps per label; harder states are skipped", low=1)
    easy_share: float = setting(1.0, "the share of already mastered states to learn from", low=0.01, high=1)


class Episodes:
    """The states of the puzzles, and their labels."""

    def __init__(self, settings: Any, puzzles: Source) -> None:
        self.settings, self.random = settings, np.random.default_rng(settings.seed)
        self.puzzles = puzzles
        self.states = pack([])
        # The defaults of `effort` and `focus_length` suit the game as dealt. Other puzzles need them fitted.
        self._as_dealt = settings.puzzles is None and not settings.lengths.filters
        self.effort = settings.effort if self._as_dealt else self._fitting_effort()

    def label(self) -> tuple[Batch, np.ndarray, np.ndarray]:
        """The states, topped up and shuffled; their distances; and their optimal moves as bool (N, 20)."""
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
        moves = np.full(self.states.size, -1)
        moves[: len(logits)] = draws.argmax(axis=1)
        self.states = play_moves(self.states, moves)

    def _label_once(self) -> tuple[Batch, np.ndarray, np.ndarray]:
        settings = self.settings
        # A round takes as long whatever the effort, and a short run needs few episodes.
        room = (settings.episodes - self.states.size) * settings.effort // self.effort
        room = room if self._as_dealt else min(room, settings.steps or room)
        # Short puzzles are soon learned, so most are dropped. Half of the deals survive that.
        batch = Batch.join([self.states, self._draw(2 * max(room, 1), self.random)])
        fresh = np.arange(batch.size) >= self.states.size
        lengths, optimal = self._look_up(batch) or self._solve(batch)
        usable = (lengths > 0) & (lengths <= settings.lengths.longest)
        focus = settings.focus_length
        if not self._as_dealt and usable.any():
            focus = min(focus, np.quantile(lengths[usable], 0.75))
        chance = (usable * lengths / focus) ** np.where(fresh, 3, 0.75)
        order = self.random.permutation(np.flatnonzero(self.random.random(batch.size) < chance))
        self.states = batch.take(order)
        return self.states, lengths[order], optimal[order]

    def _draw(self, count: int, random: np.random.Generator) -> Batch:
        return self.puzzles.draw(random.integers(2**64, size=count, dtype=np.uint64), or_example=True).batch

    def _solve(self, batch: Batch) -> tuple[np.ndarray, np.ndarray]:
        """Each state's length, or a negative number for none within the limits; and its optimal moves."""
        labels = solve_batch(batch, self.settings.lengths.max_length, effort=self.effort, first_moves=True)
        return labels.length, mask_bits(labels.first_moves)

    def _look_up(self, batch: Batch) -> tuple[np.ndarray, np.ndarray] | None:
        """The same without a search, if the source knows its lengths."""
        if (lengths := self.puzzles.known_lengths(batch)) is None:
            return None
        after, parents, moves = children(batch)
        optimal = np.zeros((batch.size, MOVE_CODES), bool)
        optimal[parents, moves] = self.puzzles.known_lengths(after) == lengths[parents] - 1
        return lengths, optimal

    def _fitting_effort(self) -> int:
        """The setting, raised until it is enough for half of some of the puzzles."""
        effort, trial = self.settings.effort, self._draw(_TRIAL_PUZZLES, np.random.default_rng(0))
        if self._look_up(trial):
            return effort
        while effort < EFFORT and (solve_batch(trial, effort=effort).status == LIMIT).mean() > 0.5:
            effort *= 4
        return effort


def loss_of(
    output: Output,
    lengths: torch.Tensor,
    optimal: torch.Tensor,
    weights: torch.Tensor | float,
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

    `network` and `puzzles` replace the settings' choice. A module given is itself trained.
    """
    run = Run(out, "imitation", settings, network, puzzles)
    # Ours soon masters the states near the goal. A plain network is still learning them at the end.
    is_ours = isinstance(run.network, Network)
    settings = run.fill(focus_length=7 if is_ours else 1, own_moves=0.5 if is_ours else 0.0)
    model = as_batch_network(run.network.to(run.device).train())
    optimizer = OPTIMIZERS[settings.optimizer](model.parameters(), settings.learning_rate)
    episodes, with_distance = Episodes(settings, run.task.train), gives_value(run.network, run.task.train)
    estimate = functools.partial(distance_estimates, model) if with_distance else None
    with run.training(model, optimizer, estimate=estimate):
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
                    torch.from_numpy(array[rows]).to(run.device) for array in (lengths, optimal, 1 / chance)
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
