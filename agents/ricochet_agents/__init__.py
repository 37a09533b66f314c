"""Agents for Ricochet Robots: baselines, a learned player, search, training and evaluation."""

from typing import TYPE_CHECKING

from ricochet_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ricochet_agents.agent import Agent
    from ricochet_agents.evaluation import evaluate
    from ricochet_agents.loading import load_agent
    from ricochet_agents.results import Evaluation, load_episodes, load_summary
    from ricochet_agents.scorer_agent import ScorerAgent

# Loaded on first use. Only the network and training need torch.
_LAZY = {
    "Agent": "agent",
    "Evaluation": "results",
    "ScorerAgent": "scorer_agent",
    "evaluate": "evaluation",
    "load_agent": "loading",
    "load_episodes": "results",
    "load_summary": "results",
}

__all__ = ["Agent", "Evaluation", "ScorerAgent", "evaluate", "load_agent", "load_episodes", "load_summary"]

__getattr__, __dir__ = lazy_exports(globals(), _LAZY)
