"""The diagnosis of a run's folder."""

import logging
import os
from typing import Any

from ricochet_agents.diagnosis.critics import TrueValues
from ricochet_agents.diagnosis.report import Diagnosis, load_diagnosis
from ricochet_agents.records import DESCRIPTION, DIAGNOSIS, Record, checkpoint_folder
from ricochet_agents.run_folder import read_record
from ricochet_env.puzzles import open_puzzles
from ricochet_env.puzzles.adapters import SweepSource
from ricochet_env.puzzles.source import HELD_OUT_SEED, MAX_SAMPLES
from ricochet_env.references import is_reference
from ricochet_env.rules import RicochetError, checks


def diagnose_run(
    run: str | os.PathLike[str], puzzles: Any, count: int | None, seed: int | None, network: Any
) -> Diagnosis:
    """Of its checkpoint, on fresh states. Where that takes code of the user's, it is the last one stored."""
    folder = checkpoint_folder(run)
    try:
        return _afresh(run, puzzles, count, seed, network)
    except RicochetError as error:
        if (puzzles, count, seed, network) != (None,) * 4 or not (folder / DIAGNOSIS).is_file():
            raise
        logging.getLogger("ricochet_agents").warning("This is from the run's last validation, as: %s", error)
        return load_diagnosis(folder / DIAGNOSIS)


def _afresh(run: Any, puzzles: Any, count: int | None, seed: int | None, network: Any) -> Diagnosis:
    if not (checkpoint_folder(run) / DESCRIPTION).is_file():
        read_record(run)
        raise RicochetError(f"{run} has no checkpoint; call `diagnose` with its function in Python")
    from ricochet_agents.checkpoints import load_scorer

    critic = load_scorer(run, network)
    if critic.value is None:
        raise RicochetError(f"the checkpoint of {run} has no values whose meaning is known")
    named = _puzzles_of(critic.record or Record()) if puzzles is None else {"puzzles": puzzles}
    source = open_puzzles(**named, default_split="val")
    count = (10_000 if isinstance(source, SweepSource) else 1000) if count is None else count
    states = source.take(
        checks.integer("count", count, 1, MAX_SAMPLES), HELD_OUT_SEED + 1 if seed is None else seed
    )
    truth = TrueValues(states, source, None, **critic.value.returns._asdict())
    if critic.value.per_action:
        return truth.diagnose(q=lambda batch: critic.values(batch)[:, : 4 * source.robots])
    return truth.diagnose(v=critic.values)


def _puzzles_of(record: Record) -> dict[str, Any]:
    """A run's own, if their name is enough to open them. Code that a folder names is never imported."""
    puzzles = record.settings.get("puzzles")
    if puzzles is None:
        return {"variant": record.settings.get("variant")}
    if not isinstance(puzzles, str) or puzzles.startswith("<") or is_reference(puzzles):
        raise RicochetError("the run's puzzles were given in code, so name them with --puzzles")
    return {"puzzles": puzzles}
