from .results import Evaluation as Evaluation, load_episodes as load_episodes, load_summary as load_summary
from .running import evaluate as evaluate
from .tracks import run_track as run_track
from .verifying import verify_result as verify_result
