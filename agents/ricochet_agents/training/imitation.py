"""Imitation of the solver, with DAgger.

A pool of episodes is kept going. In each round the solver labels every episode's state with its
distance and all its optimal moves, the network learns from each state once, and each episode moves
on, often by the network's own choice. So the states that its mistakes lead to are labelled too.
"""

import os
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn import functional

from ricochet_agents.network import ILLEGAL, Output
from ricochet_agents.network.hardware import pick_device
from ricochet_agents.training.optimizer import MuonWithAdam
from ricochet_agents.training.run import Run, first_network, open_run
from ricochet_agents.training.settings import CommonSettings, setting
from ricochet_agents.training.validation import Validation
from ricochet_env.rules import Batch, Dealer, RicochetError
from ricochet_env.rules.play import MAX_MOVES, play_moves
from ricochet_env.solver import OPTIMAL, solve_batch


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
    """The pool: states on training boards, and their labels."""

    def __init__(self, settings: Settings, variants: list[str]) -> None:
        self.settings, self.random = settings, np.random.default_rng(settings.seed)
        self.dealers = [Dealer(variant, "train") for variant in variants]
        if len({dealer.deck.side for dealer in self.dealers}) > 1:
            raise RicochetError("variant: mini cannot be mixed with the real boards")
        self.grids = np.concatenate([dealer.deck.grids for dealer in self.dealers])
        self.states = self.deal(0)

    def deal(self, count: int) -> np.ndarray:
        dealt, first_board = [], 0
        for dealer in self.dealers:
            states = dealer.batch(int(self.random.integers(2**62)), -(-count // len(self.dealers))).states
            states["board"] += first_board
            first_board += len(dealer.deck.grids)
            dealt.append(states)
        return np.concatenate(dealt)

    def label(self) -> tuple[Batch, np.ndarray, np.ndarray]:
        """The pool, topped up and shuffled; each state's distance; and its optimal moves as bool (N, 20)."""
        settings = self.settings
        # Short puzzles are soon learned, so most are dropped. Half of the deals survive that.
        states = np.concatenate([self.states, self.deal(2 * max(settings.episodes - len(self.states), 1))])
        fresh = np.arange(len(states)) >= len(self.states)
        labels = solve_batch(Batch(self.grids, states), effort=settings.effort, first_moves=True)
        chance = (labels.length / settings.focus_length) ** np.where(fresh, 3, 0.75)
        kept = (labels.status == OPTIMAL) & (self.random.random(len(states)) < chance)
        order = self.random.permutation(np.flatnonzero(kept))
        self.states = states[order]
        optimal = (labels.first_moves[order, None] >> np.arange(MAX_MOVES) & 1).astype(bool)
        return Batch(self.grids, self.states), labels.length[order], optimal

    def move_on(self, logits: np.ndarray, optimal: np.ndarray) -> None:
        """Play a move drawn from the policy: from all moves, or from the optimal ones only."""
        own = self.random.random((len(logits), 1)) < self.settings.own_moves
        draws = np.where(own | optimal, logits + self.random.gumbel(size=logits.shape), -np.inf)
        self.states = play_moves(Batch(self.grids, self.states), draws.argmax(axis=1)).states


def loss_of(
    output: Output, lengths: torch.Tensor, optimal: torch.Tensor, weights: torch.Tensor
) -> torch.Tensor:
    # Any optimal move will do, so their summed probability is what counts. A little weight on each
    # of them keeps the policy from forgetting the alternatives.
    any_optimal = -(weights * output.logits.masked_fill(~optimal, ILLEGAL).logsumexp(1)).mean()
    each_optimal = -((output.logits * optimal).sum(1) / optimal.sum(1)).mean()
    distance = functional.smooth_l1_loss(output.distance, lengths.float())
    return 0.8 * any_optimal + 0.2 * each_optimal + 0.2 * distance


def chance_of_optimal(logits: np.ndarray, optimal: np.ndarray) -> np.ndarray:
    return np.exp(logits, where=optimal, out=np.zeros_like(logits)).sum(axis=1)


def train(settings: Settings, out: str | os.PathLike[str]) -> Run:
    """Train into the folder `out`, or go on with the same run there."""
    variants = settings.variant.split(",")
    device = pick_device(settings.device)
    network = first_network(settings).to(device)
    optimizer = MuonWithAdam(network.parameters(), settings.learning_rate)
    validation = Validation(variants, settings.val_puzzles)
    episodes = Episodes(settings, variants)
    with open_run(out, "imitation", settings, settings.steps) as run:
        run.begin(network, optimizer, validation)
        episodes.random = np.random.default_rng(run.seed)
        while run.progress < 1:
            batch, lengths, optimal = episodes.label()
            if not len(lengths):
                raise RicochetError("no state was labelled; raise effort or episodes, or lower focus_length")
            rate = settings.learning_rate * min(1, (run.step + 1000) / 5000, (1 - run.progress) / 0.7)
            for group in optimizer.param_groups:
                group["lr"] = rate

            logits, distances = np.empty(optimal.shape, np.float32), np.empty(len(lengths), np.float32)
            chance = np.ones(len(lengths), np.float32)
            if settings.easy_share < 1:
                # A look costs a quarter of an update. So look first, and update mostly where there is doubt.
                logits, distances = network.score(batch)
                chance = np.minimum(1, settings.easy_share + 3 * (1 - chance_of_optimal(logits, optimal)))
            chosen = np.flatnonzero(episodes.random.random(len(chance)) < chance)

            for rows in np.array_split(chosen, -(-len(chosen) // settings.batch_size)) if len(chosen) else ():
                output = network(Batch(batch.grids, batch.states[rows]))
                targets = (
                    torch.from_numpy(array[rows]).to(device) for array in (lengths, optimal, 1 / chance)
                )
                network.zero_grad()
                loss_of(output, *targets).backward()
                torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
                optimizer.step()
                logits[rows], distances[rows] = (part.detach().cpu().numpy() for part in output[:2])
            episodes.move_on(logits, optimal)

            metrics = {
                "train/policy_loss": -np.log(chance_of_optimal(logits, optimal) + 1e-9).mean(),
                "train/accuracy": optimal[np.arange(len(logits)), logits.argmax(axis=1)].mean(),
                "train/distance_error": np.abs(distances - lengths).mean(),
                "train/length": lengths.mean(),
                "train/chosen": len(chosen) / len(lengths),
                "train/rate": rate,
            }
            run.advance(run.step + len(lengths), metrics)
    return run
