"""An evaluation's summary as tables of text, for the terminal and the report alike."""

from typing import Any, NamedTuple

from ricochet_agents.evaluation.intervals import Estimate

_HEADINGS = ("solved %", "optimal %", "extra moves", "ms per puzzle")


class Table(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def to_text(summary: dict[str, Any], breakdowns: bool) -> str:
    tables = [score_table(summary), difference_table(summary)]
    if breakdowns:
        tables += [breakdown_table(summary, "length"), breakdown_table(summary, "robots")]
    introduction = "\n".join(describe(summary))
    return "\n\n".join([introduction, *(_align(table) for table in tables if table.rows)])


def describe(summary: dict[str, Any]) -> list[str]:
    """What was played, and whatever a reader must know to judge the scores."""
    lines = [
        f"Puzzles: {summary['puzzles']:,}, from {summary['source']}. Moves allowed: {summary['max_moves']}. "
        "In brackets: 95% intervals."
    ]
    notes = {
        "unsolvable": "Unsolvable, and left out of the shares",
        "optimum_unknown": "With an unknown optimum, and left out of 'optimal' and 'extra moves'",
        "beyond_max_moves": "Longer than the moves allowed, and so lost by every agent",
    }
    lines += [f"{note}: {summary[key]:,}." for key, note in notes.items() if summary[key]]
    for agent in summary["agents"]:
        if agent["errors"]:
            lines.append(f"Lost by {agent['agent']} to an error or an illegal move: {agent['errors']:,}.")
    return lines


def agent_label(agent: dict[str, Any]) -> str:
    if agent["beam"]:
        return f"{agent['agent']} (beam {agent['beam']})"
    return agent["agent"] + " (may repeat)" * (agent["avoid_repeats"] is False)


def score_table(summary: dict[str, Any]) -> Table:
    rows = [[agent_label(agent), *_cells(agent)] for agent in summary["agents"]]
    return Table("Scores", ["agent", *_HEADINGS], rows)


def difference_table(summary: dict[str, Any]) -> Table:
    rows = [[f"{pair['first']} - {pair['second']}", *_cells(pair, "+")] for pair in summary["differences"]]
    return Table("Paired differences", ["agents", *_HEADINGS], rows)


def breakdown_table(summary: dict[str, Any], key: str) -> Table:
    """The shares by `"length"` or by `"robots"`, with a column for each agent."""
    title = {"length": "optimal length", "robots": "robots that the optimal solution moves"}[key]
    rows = [
        [str(groups[0][key]), f"{groups[0]['puzzles']:,}"]
        + [
            f"{100 * group['solved']['value']:.1f} / {100 * group['optimal']['value']:5.1f}"
            for group in groups
        ]
        for groups in zip(*(agent[f"by_{key}"] for agent in summary["agents"]), strict=True)
    ]
    header = [key, "puzzles", *(agent["agent"] for agent in summary["agents"])]
    return Table(f"Solved % / optimal %, by {title}", header, rows)


def format_estimate(estimate: Estimate, scale: float, digits: int, sign: str = "") -> str:
    if estimate["value"] is None:
        return "-"
    value, low, high = (
        None if estimate[key] is None else f"{scale * estimate[key]:{sign}z.{digits}f}"
        for key in ("value", "low", "high")
    )
    return f"{value}" if low is None else f"{value} [{low}, {high}]"


def _cells(entry: dict[str, Any], sign: str = "") -> list[str]:
    quick = abs(entry["seconds"]["value"]) < 0.01
    return [
        format_estimate(entry["solved"], 100, 1, sign),
        format_estimate(entry["optimal"], 100, 1, sign),
        format_estimate(entry["extra_moves"], 1, 2, sign),
        format_estimate(entry["seconds"], 1000, 2 if quick else 0, sign),
    ]


def _align(table: Table) -> str:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join([table.title, *lines])
