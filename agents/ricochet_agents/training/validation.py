"""Scoring a learner during training."""

import contextlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from ricochet_agents.diagnosis import Diagnosis, TrueValues
from ricochet_agents.diagnosis.report import diagnose_values
from ricochet_agents.evaluation.samples import sample_of_play
from ricochet_agents.players.agent import Agent
from ricochet_agents.players.learned import Learned, learned_of
from ricochet_agents.players.search import play_greedily
from ricochet_agents.training.state import is_module
from ricochet_agents.training.task import Task
from ricochet_env.envs.returns import Returns
from ricochet_env.puzzles.ranges import USUAL_MOVES

_EFFORT = 300_000  # For each position after a move. A puzzle that needs more is left out of the errors of Q.
_FEW_PUZZLES = 100  # For a network on the planes, which is slow beside the rest of training.
_LOGGED_BY_DISTANCE = "value_bias", "value_error", "q_error", "td_error", "optimal_action", "policy_value"


class Validation:
    def __init__(self, task: Task) -> None:
        self._task, self._puzzles = task, task.validation
        self._truths: dict[Returns, TrueValues] = {}
        self.diagnosis: Diagnosis | None = None
        """The latest."""

    def scores(
        self, agent: Agent | None, critic: Learned | None, kept: list[Any]
    ) -> tuple[dict[str, float], dict[str, float]]:
        """The main figures, and those by distance. Play is greedy, without search."""
        if agent is None:
            return {}, {}
        with _evaluating(kept):
            scores, details = self._play(agent), dict[str, float]()
            reports = self._diagnose(critic) if critic else []
        for found in reports:
            for name in _LOGGED_BY_DISTANCE:
                if np.isfinite(found.overall[name]):
                    scores[f"val/{name}"] = found.overall[name]
                    rows = zip(found.by_distance["distance"], found.by_distance[name], strict=True)
                    details |= {f"val/{name}/{distance}": float(value) for distance, value in rows}
        self.diagnosis = next(iter(reports), None)
        return scores, details

    def sample_of_play(self, agent: Agent | None, kept: list[Any]) -> Any:
        with _evaluating(kept):
            return agent and sample_of_play(agent, self._puzzles)

    def _play(self, agent: Agent) -> dict[str, float]:
        (batch, lengths, _), limit = self._puzzles.drawn, max(USUAL_MOVES, 2 * self._puzzles.longest())
        if scorer := learned_of(agent):
            plans = play_greedily(scorer, batch, limit)
            solved, moves = plans.solved, (plans.moves >= 0).sum(axis=1)
        else:
            lines = [(puzzle, agent.plan(puzzle.replace(metadata=None), limit)) for puzzle in self._puzzles]
            solved = np.array([puzzle.play_all(line).solved for puzzle, line in lines])
            moves = np.array([len(line) for _, line in lines])
        return {
            "val/solved": float(solved.mean()),
            "val/optimal": float((solved & (moves == lengths)).mean()),
        }

    def _diagnose(self, critic: Learned) -> list[Diagnosis]:
        """The report on the values. For Q, first the whole one, which costs twenty times as much."""
        assert critic.value is not None
        (returns, per_action, _), (batch, lengths, _) = critic.value, self._puzzles.drawn
        of_values = diagnose_values(critic.state_values(batch), lengths, returns, self._puzzles.origin)
        if not per_action:
            return [of_values]
        source = self._task.train if self._task.shares_board else self._puzzles
        if returns not in self._truths:
            puzzles = self._puzzles if critic.observation == "state" else self._puzzles.take(_FEW_PUZZLES)
            self._truths[returns] = TrueValues(puzzles, source, None, effort=_EFFORT, **returns._asdict())
        whole = self._truths[returns].diagnose(q=lambda states: critic.values(states)[:, : 4 * source.robots])
        return [whole, of_values]


@contextlib.contextmanager
def _evaluating(kept: list[Any]) -> Iterator[None]:
    """Kept torch modules have no dropout meanwhile, and no gradients."""
    with contextlib.ExitStack() as stack:
        for module in filter(is_module, kept):
            import torch

            from ricochet_agents.network.interface import evaluating

            stack.enter_context(evaluating(module))
            stack.enter_context(torch.no_grad())
        yield
