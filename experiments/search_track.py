"""The self-taught entries of the track `search`: `python experiments/search_track.py [NETWORK]`.

It keeps each run's curve in results/search.jsonl, and its plans in results/tracks. See ledger.py for using
several cores. `leaderboard.py` then writes the scores.
"""

import sys
from functools import partial
from typing import Any

import numpy as np
from ledger import Ledger, Record, machines_of, with_range
from reporting import publish, store_result, table

from ricochet_agents import evaluate, run_track
from ricochet_agents.evaluation.track_rules import TRACKS

LEDGER = Ledger("search")
SEEDS = range(3)
NETWORKS = {
    "routes": "routes:rounds=3,width=24,action_width=32",
    "transformer": "transformer:width=32,layers=2,heads=2",
}


def enter(network: str, seed: int, run: Any) -> Record:
    about = "the slides built in" if network == "routes" else "raw planes"
    for nodes in TRACKS["search"].node_budgets:
        result = run_track("search", run, nodes=nodes, name=f"self-taught {network}", about=about)
        store_result(f"search-{network}-{nodes}-{seed}", result)
    played = evaluate({"net": run}, "classic", regret_effort=0)["net"]
    return {"classic": {score: played[score]["value"] for score in ("solved", "optimal")}}


def report() -> None:
    records, rows = LEDGER.read(), []
    for network, shape in NETWORKS.items():
        if runs := [record for name, record in records.items() if name.startswith(network)]:
            shares = (with_range([run["classic"][score] for run in runs]) for score in ("solved", "optimal"))
            minutes = np.median([run["curve"]["seconds"][-1] for run in runs]) / 60
            rows.append([f"`{shape}`", str(len(runs)), *shares, f"{minutes:.0f}"])
    publish(
        "search_track",
        table(["Self-taught", "Seeds", "Solved, %", "Optimal, %", "Minutes a run"], rows),
        f"On `classic`, without search. One thread of {machines_of(records)}, beside other work.",
    )


def main() -> None:
    for network in sys.argv[1:] or NETWORKS:
        for seed in SEEDS:
            options = {"track": "search", "network": NETWORKS[network], "val_steps": 80_000, "seed": seed}
            LEDGER.train(f"{network}-{seed}", "self-taught", options, partial(enter, network, seed))
    report()


if __name__ == "__main__":
    main()
