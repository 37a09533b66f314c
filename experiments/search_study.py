"""The search within a budget of nodes against the beam, at an equal count of scored states."""

import time
from typing import Any

import numpy as np
import torch
from machine import cpu_name
from reporting import publish, table

from ricochet_agents import ScorerAgent, evaluate, load_agent
from ricochet_agents.allocator import keep_freed_memory
from ricochet_env.rules import Batch

BEAMS = {"heuristic": (10, 40), "pretrained": (3, 6)}


def compare(name: str) -> list[list[str]]:
    loaded: Any = load_agent(name)
    seconds = []

    def timed(batch: Batch) -> Any:
        start, answer = time.perf_counter(), loaded.scorer(batch)
        seconds.append(time.perf_counter() - start)
        return answer

    beams = [evaluate(loaded, "long", beam=width, regret_effort=0)[name] for width in BEAMS[name]]
    most = int(beams[-1]["nodes"]["value"])
    searched = evaluate(ScorerAgent(timed, nodes=most), "long", regret_effort=0)
    games = list(zip(searched.episodes["scorer"], searched.optima, strict=True))
    # A search with a smaller budget is the beginning of this one.
    needed = np.array(
        [e.found_after if e.solved and len(e.moves) == best.length else np.inf for e, best in games]
    )
    in_scorer, rows = sum(seconds) / sum(episode.seconds for episode, _ in games), []
    for width, beam in zip(BEAMS[name], beams, strict=True):
        nodes, optimal = int(beam["nodes"]["value"]), beam["optimal"]["value"]
        enough = np.sort(needed)[round(optimal * len(needed)) - 1]
        shares = (f"{100 * share:.1f}" for share in (optimal, (needed <= nodes).mean()))
        rows.append([f"`{name}`", f"{width}, {nodes:,}", *shares, f"{enough:,.0f}", f"{in_scorer:.0%}"])
    return rows


def main() -> None:
    torch.set_num_threads(1)
    keep_freed_memory()
    header = [
        "Scorer",
        "Beam, its mean nodes",
        "Optimal, %",
        "With as many `--nodes`",
        "Nodes to match the beam",
        "Time in the scorer",
    ]
    publish(
        "search_study",
        table(header, [row for name in BEAMS for row in compare(name)]),
        f"On `long`; the search's constants were chosen on `long-val`. One thread of {cpu_name()}, from "
        "`experiments/search_study.py`.",
    )


if __name__ == "__main__":
    main()
