"""Agents for Ricochet Robots: baselines, a learned player, search, training and evaluation."""

import sys
from typing import TYPE_CHECKING

from ricochet_agents.moved import MovedModules
from ricochet_env.lazy import lazy_exports

if TYPE_CHECKING:
    from ricochet_agents.evaluation import (
        Evaluation,
        evaluate,
        load_episodes,
        load_summary,
        run_track,
        verify_result,
    )
    from ricochet_agents.players.agent import Agent
    from ricochet_agents.players.language import LanguageAgent
    from ricochet_agents.players.loading import load_agent
    from ricochet_agents.players.scorer_agent import ScorerAgent

# Loaded on first use. Only the network and training need torch.
_LAZY = {
    "Agent": "players.agent",
    "Evaluation": "evaluation",
    "LanguageAgent": "players.language",
    "ScorerAgent": "players.scorer_agent",
    "evaluate": "evaluation",
    "load_agent": "players.loading",
    "load_episodes": "evaluation",
    "load_summary": "evaluation",
    "run_track": "evaluation",
    "verify_result": "evaluation",
}

__all__ = [
    "Agent",
    "Evaluation",
    "LanguageAgent",
    "ScorerAgent",
    "evaluate",
    "load_agent",
    "load_episodes",
    "load_summary",
    "run_track",
    "verify_result",
]

__getattr__, __dir__ = lazy_exports(globals(), _LAZY)

sys.meta_path.insert(0, MovedModules())
