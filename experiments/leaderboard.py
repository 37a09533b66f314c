"""Scores the built-in agents on the test suites.

    python experiments/leaderboard.py [SUITE...]

It replaces those suites' scores (by default, all) in results/leaderboard.json, and writes
the tables of the leaderboard and of the model card from that file.
"""

import argparse
import json
from typing import Any

import numpy as np
import torch
from filelock import FileLock
from machine import cpu_name
from reporting import RESULTS, publish, table

from ricochet_agents import ScorerAgent, evaluate, load_agent
from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.evaluation.tables import format_estimate
from ricochet_agents.network.geometry import ACTION, make_views
from ricochet_env.files import write_atomically
from ricochet_env.rules import Batch

SUITES = ("classic", "silver", "barriers", "full", "hard")
SCORES = RESULTS / "leaderboard.json"
BEAM = 64
HEADER = ("Solved, %", "Optimal, %", "Extra moves", "ms a puzzle")


def follow_own_distance(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """Two of the network's inputs alone: the finisher's way to the goal while the others stand still."""
    views = make_views(batch)
    finisher = views.actions.view(ACTION)[:, 0, :, 0]
    distance_after, gets_nearer = finisher["after_robots"], finisher["nearer_robots"]
    scores = np.random.default_rng(batch.states["cells"].view(np.uint16).ravel()).random(
        (len(batch.states), 20)
    )
    scores[views.puzzle[:, None], 4 * views.colors[:, :1] + np.arange(4)] += gets_nearer * (
        100 - 10 * distance_after
    )
    return scores, np.zeros(len(scores))


def agents(suite: str) -> dict[str, Any]:
    chosen = {
        f"pretrained, beam {BEAM}": load_agent("pretrained", BEAM),
        f"heuristic, beam {BEAM}": load_agent("heuristic", BEAM),
        "pretrained": load_agent("pretrained"),
        "heuristic": load_agent("heuristic"),
        "random": load_agent("random"),
    }
    if suite == "classic":
        chosen["pretrained, repeats allowed"] = load_agent("pretrained", avoid_repeats=False)
        chosen["finisher's own distance"] = ScorerAgent(follow_own_distance)
    return chosen


def marked(agent: dict[str, Any]) -> str:
    """Its name, and whether it has the rule against repeats. A beam needs no such rule."""
    return str(agent["agent"]) + " (no repeats)" * bool(agent["avoid_repeats"] and not agent["beam"])


def cells(entry: dict[str, Any]) -> list[str]:
    shares = [format_estimate(entry[name], 100, 1) for name in ("solved", "optimal")]
    return [*shares, format_estimate(entry["extra_moves"], 1, 2), f"{1000 * entry['seconds']['value']:.1f}"]


def write_tables(scores: dict[str, Any]) -> None:
    suites = [suite for suite in SUITES if suite in scores]
    rows = [[suite, marked(agent), *cells(agent)] for suite in suites for agent in scores[suite]["agents"]]
    leads = [
        [
            suite,
            pair["first"] + " (no repeats)" * ("beam" not in pair["first"]),
            *(format_estimate(pair[name], 100, 1, "+") for name in ("solved", "optimal")),
        ]
        for suite in suites
        for pair in scores[suite]["differences"]
        if pair["second"] == pair["first"].replace("pretrained", "heuristic")
    ]
    machines: dict[str, list[str]] = {}
    for suite in suites:
        machines.setdefault(scores[suite]["machine"], []).append(suite)
    where = "; ".join(f"{machine} for {', '.join(names)}" for machine, names in machines.items())
    publish(
        "leaderboard",
        table(["Suite", "Agent", *HEADER], rows),
        "The paired lead over `heuristic` at the same beam width, in points:",
        table(["Suite", "Agent", "Solved", "Optimal"], leads),
        f"With 95% intervals. Times are on one thread: {where}. From `python experiments/leaderboard.py`.",
    )
    if "classic" in scores:
        greedy = next(agent for agent in scores["classic"]["agents"] if agent["agent"] == "pretrained")
        breakdowns = [
            table(
                [title, "Puzzles", *HEADER[:3]],
                [
                    [str(group[key]), str(group["puzzles"]), *cells(group)[:3]]
                    for group in greedy[f"by_{key}"]
                ],
            )
            for key, title in (("length", "Optimal length"), ("robots", "Robots moved"))
        ]
        publish("pretrained", *breakdowns)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("suites", nargs="*", default=SUITES, metavar="SUITE")
    torch.set_num_threads(1)
    keep_freed_memory()
    for suite in parser.parse_args().suites:
        summary = evaluate(agents(suite), suite, progress=True).summary | {"machine": cpu_name()}
        for agent in summary["agents"]:
            if agent["agent"] != "pretrained":
                del agent["by_length"], agent["by_robots"]
        with FileLock(RESULTS / ".leaderboard.lock"):  # Suites can be scored side by side.
            scores = (json.loads(SCORES.read_bytes()) if SCORES.exists() else {}) | {suite: summary}
            write_atomically(SCORES, json.dumps(scores) + "\n")
            write_tables(scores)


if __name__ == "__main__":
    main()
