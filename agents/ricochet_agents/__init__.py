"""Agents for Ricochet Robots: baselines, a learned player, search, training and evaluation."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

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


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return sorted({*globals(), *_LAZY})
