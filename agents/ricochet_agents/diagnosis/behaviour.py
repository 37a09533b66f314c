"""An agent as the policy of a data set, with the probability of each action."""

import numpy as np

from ricochet_agents.evaluation.episodes import play_episodes
from ricochet_agents.players.agent import MOST_MOVES, Agent
from ricochet_agents.players.baselines import RandomAgent
from ricochet_agents.players.loading import load_agent
from ricochet_env.datasets import recording
from ricochet_env.envs.engine import Engine
from ricochet_env.rules import Puzzle, RicochetError

_PROBES = 20


def behaviour_of(given: object, sample: bool, seed: int) -> recording.Behaviour:
    """The rule against repeats is off: under it an action would depend on more than the state."""
    agent = load_agent(given, avoid_repeats=False, seed=seed)
    if isinstance(agent, RandomAgent):
        return recording.Behaviour(agent.name, recording.at_random)
    if not sample:
        planner = _Planner(agent)
        return recording.Behaviour(agent.name, planner, lambda: planner.is_repeatable)
    if not hasattr(agent, "probabilities"):
        raise RicochetError(f"sample: {agent.name} gives no probabilities; give them as policy= instead")

    def probabilities(engine: Engine, envs: np.ndarray) -> np.ndarray:
        found = np.zeros((len(envs), engine.episodes.masks.shape[1]))
        for row, puzzle in zip(found, map(engine.puzzle, envs), strict=True):
            for move, chance in agent.probabilities(puzzle).items():
                row[puzzle.actions.index(move)] = chance
        return found

    return recording.Behaviour(f"{agent.name}, sampled", probabilities)


class _Planner:
    """Plans an episode at its start, as in an evaluation, and again after each mistake."""

    def __init__(self, agent: Agent) -> None:
        self._agent, self.is_repeatable = agent, True
        self._plans: dict[int, list[int]] = {}
        self._has_probed = False

    def __call__(self, engine: Engine, envs: np.ndarray) -> np.ndarray:
        episodes, limit = engine.episodes, min(engine.step_rules.max_steps, MOST_MOVES)
        steps, last_actions = episodes.slots["steps"], episodes.actions
        astray = [
            env for env in envs.tolist() if not steps[env] or self._plans[env].pop(0) != last_actions[env]
        ]
        if astray:
            puzzles = list(map(engine.puzzle, astray))
            self._plans.update(zip(astray, self._plan(puzzles, limit), strict=True))
            if not self._has_probed:  # An agent that gives only moves may still be drawing them by chance.
                first = [self._plans[env] for env in astray[:_PROBES]]
                self._has_probed, self.is_repeatable = True, self._plan(puzzles[:_PROBES], limit) == first
        found = np.zeros((len(envs), episodes.masks.shape[1]))
        for row, env in zip(found, envs.tolist(), strict=True):
            row[self._plans[env][:1]] = 1
        return found

    def _plan(self, puzzles: list[Puzzle], limit: int) -> list[list[int]]:
        played = zip(puzzles, play_episodes(self._agent, puzzles, limit), strict=True)
        return [list(map(puzzle.actions.index, episode.moves)) for puzzle, episode in played]
