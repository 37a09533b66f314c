"""Verify every result in results/tracks, and write the tables of the leaderboard, model cards and README.

With --add, first take in results that `ricochet enter` or `ricochet benchmark` wrote. Nothing is written
unless all of them verify. With --play, first play our entries without training that are missing, or named.
"""

import argparse
import itertools
import re
from collections import defaultdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from machine import cpu_name
from reporting import TRACK_RESULTS, publish, store_result, table

from ricochet_agents import run_track
from ricochet_agents.allocator import keep_freed_memory
from ricochet_agents.evaluation.intervals import share
from ricochet_agents.evaluation.scores import across_seeds, clusters_of, scores
from ricochet_agents.evaluation.tables import agent_label, format_estimate
from ricochet_agents.evaluation.track_rules import TRACKS
from ricochet_agents.evaluation.verifying import Replayed, load_result, replay_result
from ricochet_env import RicochetError
from ricochet_env.datasets import load_suite

HEADLINE_AGENTS = {
    "heuristic": "a hand-written rule",
    "pretrained-plain": "a network with no rule built in",
    "pretrained": "a network with the slides built in",
}
HEADLINE_SUITES = {
    "maze": "25 to 80 moves, twice the optimum allowed",
    "long": "real boards, 17 to 25 moves",
    "walls": "random walls",
    "anywhere": "real boards, the goal on any cell",
    "large": "up to 32×32",
    "classic": "the game as dealt",
}
ENTRIES: dict[str, dict[str, Any]] = {
    **{agent: {"agent": agent} for agent in HEADLINE_AGENTS},
    **{
        f"{agent}-may-repeat": {"agent": agent, "avoid_repeats": False, "suites": ["classic", "long", "maze"]}
        for agent in HEADLINE_AGENTS
    },
    "random": {"agent": "random", "suites": ["classic"]},
    **{
        f"search-{agent}-{nodes}": {"track": "search", "agent": agent, "nodes": nodes}
        for agent in ("blind", "heuristic")
        for nodes in TRACKS["search"].node_budgets
    },
    **{
        f"pretrained-{nodes}-nodes": {
            "agent": "pretrained",
            "nodes": nodes,
            "suites": [*TRACKS["search"].suites],
        }
        for nodes in TRACKS["search"].node_budgets
    },
    "pretrained-beam-64": {"agent": "pretrained", "beam": 64, "suites": ["long"]},
}
ABOUT = {
    "imitation": "Learn from 200,000 states that the solver has labelled.",
    "rewards": "Learn from rewards alone, in 200,000 steps. Its `classic` has only the short puzzles, so it "
    "cannot be compared with the other tracks'.",
    "short-to-long": "Learn on puzzles of up to 8 moves, and play those of 12 to 25.",
    "one-board": "Learn one board and goal from rewards, in ten million steps. The value error is the mean "
    "distance of a learner's value from the true one.",
    "search": "Learn without the solver, and search 100 or 1,000 states for each puzzle.",
    "open": "Learn from anything, and search as you like.",
}
NO_BREAK = "\u00a0"
MAY_REPEAT = " (may repeat)"
FEW = 20
Rows = dict[str, dict[str, list[Replayed]]]
LENGTHS = ((1, 4), (5, 8), (9, 12), (13, 16), (17, 18), (19, 20), (21, 25))


def shares_of(seeds: list[Replayed]) -> dict[str, Any]:
    outcomes = [seed.outcomes for seed in seeds]
    return across_seeds(outcomes) if len(seeds) > 1 else scores(outcomes[0])


def both_shares(seeds: list[Replayed]) -> str:
    found = shares_of(seeds)
    return f"{100 * found['solved']['value']:.1f} / {100 * found['optimal']['value']:.1f}".replace(
        " ", NO_BREAK
    )


def cell(seeds: list[Replayed], is_best: bool, without_rule: list[Replayed] | None) -> str:
    found = shares_of(seeds)
    optimal, _, interval = format_estimate(found["optimal"], 100, 1).partition(" ")
    text = f"{100 * found['solved']['value']:.1f} / {f'**{optimal}**' if is_best else optimal} {interval}"
    lines = [text.strip().replace(" ", NO_BREAK)]
    if without_rule:
        lines.append(f"without the rule {both_shares(without_rule)}")
    if errors := [abs(seed.value_errors).mean() for seed in seeds if seed.value_errors is not None]:
        lines.append(f"value error {np.mean(errors):.2f}")
    return "<br>".join(lines)


def rows_of(results: dict[str, dict[str, Any]]) -> dict[str, Rows]:
    """By track and name, the seeds of each suite. It raises unless they are distinct seeds of one recipe."""
    tracks: dict[str, Rows] = {track: defaultdict(lambda: defaultdict(list)) for track in TRACKS}
    first_with: dict[Any, str] = {}
    for file, given in results.items():
        result, replayed = replay_result(given)
        for suite, found in replayed.items():
            claims = result["suites"][suite]
            label = agent_label(claims | {"agent": result["agent"], "self_declared": found.self_declared})
            seeds = tracks[result["track"]][label.replace(" (no repeats)", "")][suite]
            if seeds and recipe_of(seeds[0]) != recipe_of(found):
                raise RicochetError(
                    f"{file}: another method is called {label}, so give this one its own name"
                )
            # Two seeds can play alike only by solving next to nothing.
            plans = tuple(claims["plans"]) if np.count_nonzero(found.outcomes.solved) > FEW else None
            seed = found.record and (found.record.recipe, found.record.seed, search_of(claims))
            for mark in filter(None, (plans and (plans, search_of(claims)), seed)):
                if (first := first_with.setdefault((result["track"], suite, mark), file)) != file:
                    raise RicochetError(f"{file}: its {suite} is a copy of {first}'s, or the same seed")
            seeds.append(found)
    return tracks


def recipe_of(found: Replayed) -> str | None:
    return found.record.recipe if found.record else None


def search_of(claims: dict[str, Any]) -> tuple[Any, ...]:
    return tuple(claims.get(key) for key in ("beam", "node_budget", "avoid_repeats"))


def with_new(published: dict[str, dict[str, Any]], paths: list[Path]) -> dict[str, dict[str, Any]]:
    """The published results and the new ones, each under a name that no other has."""
    results = dict(published)
    for path in paths:
        result = replay_result(path)[0]
        stem = re.sub(r"[^a-z0-9]+", "-", f"{result['track']} {result['agent']}".lower()).strip("-")[:80]
        results[next(name for n in itertools.count() if (name := f"{stem}-{n}") not in results)] = result
    return results


def track_section(track: str, by_agent: Rows) -> list[str]:
    rules = TRACKS[track]
    suites = [suite for suite in rules.suites if any(suite in each for each in by_agent.values())]
    heading = {suite: f"`{suite.removesuffix('-v1')}`" for suite in suites}
    heading |= {
        suite: f"{heading[suite]}, up to {most} moves" for suite in suites if (most := rules.suites[suite])
    }
    # The same agent without the rule against repeats goes into that agent's cells.
    without_rule = {label: by_agent.get(label + MAY_REPEAT, {}) for label in by_agent}
    folded = {label + MAY_REPEAT for label in by_agent}
    by_agent = {label: played for label, played in by_agent.items() if label not in folded}
    cells: dict[str, dict[str, str]] = {}
    for label, played in sorted(by_agent.items(), key=lambda item: standing(item[1])):
        seeds = max(map(len, played.values()))
        cells[f"{label}, {seeds} seeds" if seeds > 1 else label] = {
            suite: cell(found, is_to_beat(label, suite, by_agent), without_rule[label].get(suite))
            for suite, found in played.items()
        }
    if len(suites) > 3:  # A row for each suite and entry, so that it grows downwards.
        rows = [
            [heading[suite], name, row[suite]]
            for suite in suites
            for name, row in cells.items()
            if suite in row
        ]
        listed = table(["Suite", "Entry", "Solved / optimal, %"], rows)
    else:
        rows = [[name, *(row.get(suite, "") for suite in suites)] for name, row in cells.items()]
        found = [seed for played in by_agent.values() for suite in suites for seed in played.get(suite, [])]
        constants = {
            each.diagnosis.about["source"]: each.diagnosis.overall["constant_error"]
            for each in found
            if each.diagnosis
        }
        if constants:
            rows.append(
                [
                    "the best constant value",
                    *(f"value error {constants[s]:.2f}" if s in constants else "" for s in suites),
                ]
            )
        listed = table(["Entry", *heading.values()], rows)
    return [f"## Track `{track}`", f"{ABOUT[track]} [The rules](tracks.md#tracks).", listed]


def is_to_beat(label: str, suite: str, by_agent: Rows) -> bool:
    """Whether no entry with the same search plays more of the suite optimally."""

    def optimal(name: str) -> float:
        return float(np.mean([seed.outcomes.optimal.mean() for seed in by_agent[name][suite]]))

    def search(name: str) -> list[str]:
        return re.findall(r"[\d,]+ nodes|beam \d+", name)

    rivals = [name for name, played in by_agent.items() if suite in played and search(name) == search(label)]
    return 0 < optimal(label) == max(map(optimal, rivals))


def standing(played: dict[str, list[Replayed]]) -> tuple[int, float]:
    """Those with the most suites first, and among them the best."""
    return -len(played), -np.mean(
        [seed.outcomes.optimal.mean() for seeds in played.values() for seed in seeds]
    )


def by_length(results: dict[str, dict[str, Any]]) -> str:
    suites, names = ("classic-v1", "hard-v1", "long-v1"), list(reversed(HEADLINE_AGENTS))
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


def headline(by_agent: Rows) -> str:
    header = ["[Solved / played optimally](docs/leaderboard.md), in %, without search"]
    header += [f"`{agent}`, {about}" for agent, about in HEADLINE_AGENTS.items()]
    rows = (
        [f"`{suite}`: {about}", *(both_shares(by_agent[agent][f"{suite}-v1"]) for agent in HEADLINE_AGENTS)]
        for suite, about in HEADLINE_SUITES.items()
    )
    return table(header, rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--play", nargs="*", choices=list(ENTRIES), metavar="ENTRY")
    parser.add_argument("--add", nargs="+", type=Path, default=[], metavar="FILE")
    args = parser.parse_args()
    play = args.play
    torch.set_num_threads(1)
    keep_freed_memory()
    missing = [name for name in ENTRIES if not (TRACK_RESULTS / f"{name}.json.gz").exists()]
    for name in () if play is None else play or missing:
        on_gpu = ENTRIES[name]["agent"].startswith("pretrained") and torch.cuda.is_available()
        machine = torch.cuda.get_device_name() if on_gpu else f"one thread of {cpu_name()}"
        entry: dict[str, Any] = {"track": "open", "about": f"on {machine}"}
        store_result(name, run_track(**entry | ENTRIES[name], progress=True))

    published = {
        path.name.removesuffix(".json.gz"): load_result(path) for path in sorted(TRACK_RESULTS.glob("*.gz"))
    }
    loose = sorted(TRACK_RESULTS.glob("*.json"))
    try:
        results = with_new(published, [*args.add, *loose])
        tracks = rows_of(results)
    except (RicochetError, OSError) as error:
        raise SystemExit(f"Nothing was changed. {error}") from None
    for name in results.keys() - published.keys():
        store_result(name, results[name])
    for path in loose:
        path.unlink()
    publish(
        "leaderboard",
        *(part for track, rows in tracks.items() if rows for part in track_section(track, rows)),
    )
    publish("pretrained", by_length(results))
    publish("headline_scores", headline(tracks["open"]))


if __name__ == "__main__":
    main()
