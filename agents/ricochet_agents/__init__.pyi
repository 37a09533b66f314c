from .diagnosis import (
    Diagnosis as Diagnosis,
    diagnose as diagnose,
    load_diagnosis as load_diagnosis,
    policy_return as policy_return,
)
from .evaluation import (
    Evaluation as Evaluation,
    evaluate as evaluate,
    load_episodes as load_episodes,
    load_summary as load_summary,
    run_track as run_track,
    verify_result as verify_result,
)
from .players.agent import Agent as Agent
from .players.language import LanguageAgent as LanguageAgent
from .players.learned import ObservationAgent as ObservationAgent
from .players.loading import load_agent as load_agent
from .players.scorer_agent import ScorerAgent as ScorerAgent
