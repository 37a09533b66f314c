"""Scoring agents against the optimum: episodes, scores, intervals, tables and the report."""

from ricochet_agents.evaluation.results import Evaluation, load_episodes, load_summary
from ricochet_agents.evaluation.running import evaluate
from ricochet_agents.evaluation.tracks import run_track
from ricochet_agents.evaluation.verifying import verify_result

__all__ = [
    "Evaluation",
    "evaluate",
    "load_episodes",
    "load_summary",
    "run_track",
    "verify_result",
]
