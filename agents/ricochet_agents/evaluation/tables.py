"""An evaluation's summary as tables, for the terminal, a notebook and the report alike."""

import textwrap
from html import escape
from pathlib import PurePath
from typing import Any, NamedTuple

from ricochet_agents.evaluation.intervals import Estimate

_HEADINGS = ("solved %", "optimal %", "extra moves", "regret per move", "ms per puzzle")
_COLUMNS, _NAME_COLUMNS = 100, 20


class TextTable(NamedTuple):
    title: str
    header: list[str]
    rows: list[list[str]]


def to_text(summary: dict[str, Any]) -> str:
    """Every table, however wide."""
    tables = [*_main_tables(summary), breakdown_table(summary, "length"), breakdown_table(summary, "robots")]
    introduction = "\n".join(describe(summary))
    return "\n\n".join([introduction, *(align(table) for table in tables if table.rows)])


def to_brief_text(summary: dict[str, Any]) -> str:
    """One table that fits a terminal, with each group above its seeds."""
    given = [entry["agent"] for entry in summary["agents"]] + [entry["group"] for entry in summary["groups"]]
    names = _short_names(given)
    agents = {agent["agent"]: agent | {"agent": names[agent["agent"]]} for agent in summary["agents"]}
    rows, alone = [], dict(agents)
    for group in summary["groups"]:
        rows.append([names[group["group"]], *_brief_cells(group), ""])
        seeds = (alone.pop(name) for name in group["agents"])
        rows += [[f"  {seed['agent']}", *_brief_cells(seed), _mean_nodes(seed)] for seed in seeds]
    rows += [[agent["agent"], *_brief_cells(agent), _mean_nodes(agent)] for agent in alone.values()]
    played, limits, *notes = describe(summary | {"agents": list(agents.values())})
    by_help: dict[str, list[str]] = {}
    for agent in agents.values():
        by_help.setdefault(_help_of(agent).capitalize(), []).append(agent["agent"])
    notes[:0] = (f"{kind}: {', '.join(helped)}." for kind, helped in by_help.items() if kind)
    if summary["groups"]:
        notes.append("Above its seeds stands a group's mean, with intervals across seeds and puzzles.")
    header = ["agent", "solved %", "optimal %", "extra", "regret", "ms", "nodes"]
    played, limits, *notes = (textwrap.fill(line, _COLUMNS) for line in (played, limits, *notes))
    return "\n".join([played, limits, align(TextTable("", header, rows)), "", *notes]).rstrip()


def _short_names(names: list[str]) -> dict[str, str]:
    """Of each path, as few last parts as tell it from the others. A long name is cut, and numbered."""
    shortened = {}
    for number, name in enumerate(names, 1):
        parts, others = PurePath(name).parts, [PurePath(other).parts for other in names if other != name]
        counts = (n for n in range(1, len(parts)) if all(other[-n:] != parts[-n:] for other in others))
        short = "/".join(parts[-count:]) if (count := next(counts, None)) else name
        shortened[name] = short if len(short) <= _NAME_COLUMNS else f"{number}:..{short[6 - _NAME_COLUMNS :]}"
    return shortened


def _brief_cells(entry: dict[str, Any]) -> list[str]:
    solved, optimal, *means = _cells(entry)
    return [solved, optimal, *(cell.partition(" ")[0] for cell in means)]


def to_html(summary: dict[str, Any]) -> str:
    introduction = "<br>".join(map(escape, describe(summary)))
    titled = (f"<p><b>{escape(t.title)}</b></p>{html_table(t)}" for t in _main_tables(summary) if t.rows)
    return f"<div><p>{introduction}</p>{''.join(titled)}</div>"


def html_table(table: TextTable) -> str:
    header = "".join(f"<th>{escape(cell)}</th>" for cell in table.header)
    rows = "".join(f"<tr>{''.join(map(_html_cell, row))}</tr>" for row in table.rows)
    return f"<table><thead><tr>{header}</tr></thead><tbody>{rows}</tbody></table>"


def describe(summary: dict[str, Any]) -> list[str]:
    """What was played, and whatever a reader must know to judge the scores."""
    splits, least, most = summary["splits"], summary["least_max_moves"], summary["max_moves"]
    limits = most if least == most else f"{least} to {most}, by puzzle"
    is_held_out = list(splits) in (["test"], ["val"])
    boards = f" on {next(iter(splits))} boards" if is_held_out else ""
    lines = [
        f"Puzzles: {summary['puzzles']:,}{boards}, from {summary['source']}.",
        f"Moves allowed: {limits}. In brackets: 95% intervals.",
    ]
    if not is_held_out:
        by_split = ", ".join(f"{count:,} {split}" for split, count in splits.items())
        lines.append(
            f"By their boards' split: {by_split}. A board of your own gets its split from a hash of its "
            "walls, which does not say that anyone trained on it."
        )
    notes = {
        "unsolvable": "Unsolvable, and left out of the shares",
        "passed_over": "Not played, as the solver could not prove their length within its effort",
        "optimum_unknown": "With an unknown optimum, and left out of 'optimal', 'extra moves' and the regret",
        "beyond_max_moves": "Longer than the moves allowed, and so lost by every agent",
    }
    lines += [f"{note}: {summary[key]:,}." for key, note in notes.items() if summary[key]]
    notes = {
        "on_training_boards": "On boards that the agent was trained on",
        "on_training_splits": "On a split of boards that the agent was trained on",
        "lost": "Lost, and so left out of 'extra moves'",
        "errors": "Lost to an error or an illegal move",
        "failed_calls": "Prompts sent again after a failed call, which no score counts",
        "dead_ends": "Lost in a dead end",
        "regret_unknown": "Lost beyond the solver's effort, which the regret counts as no progress",
    }
    for key, note in notes.items():
        if counts := [f"{agent[key]:,} by {agent['agent']}" for agent in summary["agents"] if agent.get(key)]:
            lines.append(f"{note}: {', '.join(counts)}.")
    if any(agent["avoid_repeats"] for agent in summary["agents"]):
        lines.append("'No repeats' is the rule against going back to a state of the episode.")
    return lines


def agent_label(agent: dict[str, Any]) -> str:
    """An agent's name, with the help that it had."""
    return agent["agent"] + _help_given(agent)


def score_table(summary: dict[str, Any]) -> TextTable:
    rows = [[agent_label(agent), *_cells(agent), _mean_nodes(agent)] for agent in summary["agents"]]
    return TextTable("Scores", ["agent", *_HEADINGS, "nodes"], rows)


def group_table(summary: dict[str, Any]) -> TextTable:
    helps = {agent["agent"]: _help_given(agent) for agent in summary["agents"]}
    rows = []
    for group in summary["groups"]:
        label = group["group"] + "".join(dict.fromkeys(helps[name] for name in group["agents"]))
        rows.append([label, str(len(group["agents"])), *_cells(group)])
    return TextTable("Means, with intervals across seeds and puzzles", ["method", "seeds", *_HEADINGS], rows)


def difference_table(summary: dict[str, Any]) -> TextTable:
    """Each pair of agents. A group stands for its seeds, as their pairs would fill pages."""
    labels = {agent["agent"]: agent_label(agent) for agent in summary["agents"]}
    seeds = {name for group in summary["groups"] for name in group["agents"]}
    singles = [
        pair
        for pair in summary["differences"]
        if len(labels) == 2 or not {pair["first"], pair["second"]} & seeds
    ]
    rows = [
        [
            " - ".join(labels.get(pair[side], pair[side]) for side in ("first", "second")),
            *_cells(pair, "+"),
            f"{pair['both_solved']:,}",
        ]
        for pair in (*summary["group_differences"], *singles)
    ]
    return TextTable("Paired differences", ["agents", *_HEADINGS, "both solved"], rows)


def breakdown_table(summary: dict[str, Any], key: str) -> TextTable:
    """The shares by `"length"` or by `"robots"`, with a column for each agent."""
    title = {"length": "optimal length", "robots": "the fewest robots that a shortest plan moves"}[key]
    if key == "robots" and (unknown := summary.get("robots_unknown")):
        title += f" (unknown for {unknown:,} more puzzles)"
    rows = [
        [str(groups[0][key]), f"{groups[0]['puzzles']:,}"]
        + [
            f"{100 * group['solved']['value']:.1f} / {100 * group['optimal']['value']:5.1f}"
            for group in groups
        ]
        for groups in zip(*(agent[f"by_{key}"] for agent in summary["agents"]), strict=True)
    ]
    header = [key, "puzzles", *map(agent_label, summary["agents"])]
    return TextTable(f"Solved % / optimal %, by {title}", header, rows)


def format_estimate(estimate: Estimate, scale: float, digits: int, sign: str = "") -> str:
    if estimate["value"] is None:
        return "-"
    value, low, high = (
        None if estimate[key] is None else f"{scale * estimate[key]:{sign}z.{digits}f}"
        for key in ("value", "low", "high")
    )
    return f"{value}" if low is None else f"{value} [{low}, {high}]"


def _main_tables(summary: dict[str, Any]) -> list[TextTable]:
    return [score_table(summary), group_table(summary), difference_table(summary)]


def _help_given(agent: dict[str, Any]) -> str:
    return f" ({words})" if (words := _help_of(agent)) else ""


def _help_of(agent: dict[str, Any]) -> str:
    rule = {True: "no repeats", False: "may repeat"}.get(agent.get("avoid_repeats"))  # type: ignore[arg-type]
    notes = [
        f"beam {agent['beam']}" if agent.get("beam") else rule,
        agent.get("node_budget") and f"{agent['node_budget']:,} nodes",
        agent.get("scores_children") and "scores children",
        agent.get("self_declared") and "self-declared",
    ]
    return ", ".join(filter(None, notes))


def _mean_nodes(agent: dict[str, Any]) -> str:
    return "-" if (mean := agent["nodes"]["value"]) is None else f"{mean:,.0f}"


def _html_cell(text: str) -> str:
    value, bracket, interval = escape(text).partition(" [")
    if not bracket:
        return f"<td>{value}</td>"
    return f'<td>{value} <small style="white-space: nowrap">[{interval}</small></td>'


def _cells(entry: dict[str, Any], sign: str = "") -> list[str]:
    quick = abs(entry["seconds"]["value"]) < 0.01
    return [
        format_estimate(entry["solved"], 100, 1, sign),
        format_estimate(entry["optimal"], 100, 1, sign),
        format_estimate(entry["extra_moves"], 1, 2, sign),
        format_estimate(entry["regret"], 1, 3, sign),
        format_estimate(entry["seconds"], 1000, 2 if quick else 0, sign),
    ]


def align(table: TextTable) -> str:
    rows = [table.header, *table.rows]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = ["  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows]
    return "\n".join([table.title, *lines])
