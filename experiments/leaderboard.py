"""Verify every result in results/tracks, and write the tables of the leaderboard and the model card.

With --play, first play those of our entries without training whose file is missing, or the named ones.
"""

import argparse
import json
from typing import Any

import numpy as np
import torch
from machine import cpu_name
from reporting import RESULTS, publish, table

from ricochet_agents import run_track
from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.evaluation.intervals import share
from ricochet_agents.evaluation.scores import Outcomes, across_seeds, clusters_of, scores
from ricochet_agents.evaluation.tables import agent_label, format_estimate
from ricochet_agents.evaluation.track_rules import TRACKS
from ricochet_agents.evaluation.verifying import load_result, replay_result
from ricochet_env.datasets import load_suite
from ricochet_env.files import write_atomically

FOLDER = RESULTS / "tracks"
HEADER = ("Solved, %", "Optimal, %", "Extra moves", "ms a puzzle")
ENTRIES: dict[str, dict[str, Any]] = {
    "pretrained": {"agent": "pretrained"},
    "heuristic": {"agent": "heuristic"},
    "random": {"agent": "random", "suites": ["classic"]},
    "pretrained-may-repeat": {"agent": "pretrained", "avoid_repeats": False, "suites": ["long", "maze"]},
    **{
        f"search-{agent}-{nodes}": {"track": "search", "agent": agent, "nodes": nodes}
        for agent in ("blind", "heuristic")
        for nodes in TRACKS["search"].node_budgets
    },
    "pretrained-beam-64": {"agent": "pretrained", "beam": 64, "suites": ["long"]},
}
LENGTHS = ((1, 4), (5, 8), (9, 12), (13, 16), (17, 18), (19, 20), (21, 25))


def cells(seeds: list[Outcomes], seconds: float | None) -> list[str]:
    found = across_seeds(seeds) if len(seeds) > 1 else scores(seeds[0])
    shown = (("solved", 100, 1), ("optimal", 100, 1), ("extra_moves", 1, 2))
    estimates = (format_estimate(found[score], scale, digits) for score, scale, digits in shown)
    return [*estimates, "-" if seconds is None else f"{1000 * seconds:.1f}"]


def track_section(track: str, results: list[dict[str, Any]]) -> list[str]:
    rows, replayed = [], [replay_result(result)[1] for result in results]
    for suite, longest in TRACKS[track].suites.items():
        part = suite.removesuffix("-v1") + (f", up to {longest} moves" if longest else "")
        seeds: dict[str, list[Outcomes]] = {}
        claims: dict[str, dict[str, Any]] = {}
        value_errors: dict[str, list[float]] = {}
        for result, found in zip(results, replayed, strict=True):
            if played := result["suites"].get(suite):
                outcomes, self_declared, errors = found[suite]
                label = agent_label(played | {"agent": result["agent"], "self_declared": self_declared})
                seeds.setdefault(label, []).append(outcomes)
                claims.setdefault(label, played)
                if errors is not None:
                    value_errors.setdefault(label, []).append(abs(errors).mean())
        for label, group in sorted(seeds.items(), key=lambda item: -np.mean([s.optimal for s in item[1]])):
            name = label + f", {len(group)} seeds" * (len(group) > 1)
            rows.append([part, name, *cells(group, claims[label].get("seconds"))])
            if track == "one-board":
                rows[-1].append(f"{np.mean(value_errors[label]):.2f}" if label in value_errors else "-")
    notes = sorted({f"- {result['agent']}: {result['about']}" for result in results if result.get("about")})
    header = ["Suite", "Agent", *HEADER, *["Value error"] * (track == "one-board")]
    return [f"## {track.capitalize()}", table(header, rows), "\n".join(notes)]


def by_length(results: dict[str, dict[str, Any]]) -> str:
    suites, names = ("classic-v1", "hard-v1", "long-v1"), ("pretrained", "heuristic")
    puzzles = [puzzle for suite in suites for puzzle in load_suite(suite)]
    lengths, clusters = np.array([puzzle.metadata["length"] for puzzle in puzzles]), clusters_of(puzzles)
    plans = ([plan for suite in suites for plan in results[name]["suites"][suite]["plans"]] for name in names)
    optimal = [np.array([len((plan or "").split()) for plan in each]) == lengths for each in plans]
    rows = []
    for shortest, longest in LENGTHS:
        chosen = (shortest <= lengths) & (lengths <= longest)
        shares = (format_estimate(share(each[chosen], clusters[chosen]), 100, 1) for each in optimal)
        rows.append([f"{shortest} to {longest}", str(chosen.sum()), *shares])
    return table(["Optimal length", "Puzzles", *(f"`{name}`, optimal %" for name in names)], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--play", nargs="*", choices=list(ENTRIES), metavar="ENTRY")
    play = parser.parse_args().play
    torch.set_num_threads(1)
    keep_freed_memory()
    missing = [name for name in ENTRIES if not (FOLDER / f"{name}.json").exists()]
    for name in () if play is None else play or missing:
        entry: dict[str, Any] = {"track": "open", "about": f"timed on one thread of {cpu_name()}"}
        result = run_track(**entry | ENTRIES[name], progress=True)
        write_atomically(FOLDER / f"{name}.json", json.dumps(result, separators=(",", ":")) + "\n")

    results = {path.stem: load_result(path) for path in sorted(FOLDER.glob("*.json"))}
    by_track = {
        track: [result for result in results.values() if result["track"] == track] for track in TRACKS
    }
    sections = (
        part for track, entered in by_track.items() if entered for part in track_section(track, entered)
    )
    publish(
        "leaderboard",
        "In brackets are [95% intervals](evaluation.md#intervals). Extra moves are of solved puzzles.",
        *sections,
    )
    publish("pretrained", by_length(results))


if __name__ == "__main__":
    main()
