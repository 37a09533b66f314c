"""Scores by optimal length and by nodes as inline SVG, so that a report needs no plotting library."""

import itertools
import math
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np

from ricochet_agents.evaluation.intervals import FEWEST_CLUSTERS
from ricochet_agents.evaluation.tables import agent_label, format_estimate

_TITLES = {"solved": "Solved, %", "optimal": "Solved optimally, %", "extra_moves": "Extra moves when solved"}
# Okabe and Ito's colours. Each agent also has a marker of its own, for readers without colour vision.
_COLORS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")
_MARKERS = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-3-3h6v6h-6z",
    "m0-4.5l4 7.5h-8z",
    "m0-4.5l4.5 4.5l-4.5 4.5l-4.5-4.5z",
    "m0 4.5l4-7.5h-8z",
    "m-4.5 0l7.5-4v8z",
)
_LEFT, _RIGHT, _TOP, _BOTTOM = 34, 332, 32, 220

KEY_TO_POINTS = (
    '<p class="key">Bars are 95% intervals. A hollow point has too little behind it for one: fewer than '
    f"{FEWEST_CLUSTERS} boards, or for extra moves fewer than {FEWEST_CLUSTERS} with a detour. "
    "Hover over a point for its figures.</p>"
)


def legend(agents: list[dict[str, Any]]) -> str:
    entries = "".join(
        f'<li><svg width="14" height="14">{_marker(number, 7, 7)}</svg> {escape(agent_label(agent))}</li>'
        for number, agent in enumerate(agents)
    )
    return f'<ul class="legend">{entries}</ul>'


def plot_by_length(agents: list[dict[str, Any]], score: str) -> str:
    """One score of every agent, with its intervals."""
    lengths = [group["length"] for group in agents[0]["by_length"]]
    series = [
        [group for group in agent["by_length"] if group[score]["value"] is not None] for agent in agents
    ]
    scale, top = 100, 100
    if score == "extra_moves":
        scale, most = 1, max((group[score]["value"] for groups in series for group in groups), default=0)
        top = 4 * max(1, math.ceil(most / 4))
    slot = (_RIGHT - _LEFT) / (lengths[-1] - lengths[0] + 1)

    def x_of(length: float) -> float:
        return round(_LEFT + slot * (length - lengths[0] + 0.5), 1)

    def y_of(value: float) -> float:
        return round(_BOTTOM - (_BOTTOM - _TOP) * min(1, scale * value / top), 1)

    ticks = range(lengths[0], lengths[-1] + 1, math.ceil(22 / slot))
    shapes = _axes(_TITLES[score], top, "optimal length", {str(length): x_of(length) for length in ticks})
    for number, groups in enumerate(series):
        color = _COLORS[number % len(_COLORS)]
        shift = (number - (len(agents) - 1) / 2) * min(0.1, 0.6 / len(agents))  # So that ties stay visible.
        points = [(x_of(group["length"] + shift), y_of(group[score]["value"])) for group in groups]
        sure = {point: group[score]["low"] is not None for group, point in zip(groups, points, strict=True)}
        shapes += [_line(number, pair, all(map(sure.get, pair))) for pair in itertools.pairwise(points)]
        for group, (x, y) in zip(groups, points, strict=True):
            estimate = group[score]
            if sure[x, y]:
                span = f"M{x} {y_of(estimate['low'])}V{y_of(estimate['high'])}"
                shapes.append(f'<path d="{span}" stroke="{color}" opacity="0.35"/>')
            tip = (
                f"{agent_label(agents[number])}, length {group['length']}, n = {group['puzzles']}: "
                f"{format_estimate(estimate, scale, 1)}"
            )
            shapes.append(_point(number, x, y, tip, sure[x, y]))
    return "".join([*shapes, "</svg>"])


def plot_by_nodes(agents: list[dict[str, Any]], counts: list[tuple[list[float], int]]) -> str:
    """The share played optimally within each count of scored states, for the agents that have a count.

    For each agent, `counts` has the count that each puzzle needed, and the most that it spent on one.
    """
    decades = max(1, math.ceil(math.log10(max(1, *(spent for _, spent in counts)))))
    round_counts = [digit * 10**power for power in range(decades) for digit in (1, 2, 5)] + [10**decades]

    def x_of(nodes: float) -> float:
        return round(_LEFT + (_RIGHT - _LEFT - 16) * math.log10(nodes) / decades, 1)

    labelled = round_counts if decades <= 3 else round_counts[:: 3 * (1 + decades // 6)]
    ticks = {f"{count:,}": x_of(count) for count in labelled}
    shapes = _axes("Optimal within so many nodes, %", 100, "nodes for a puzzle", ticks)
    for number, (needed, spent) in enumerate(counts):
        if not spent:
            continue
        budgets = [count for count in round_counts if count < spent] + [spent]
        shares = np.searchsorted(np.sort(needed), budgets, side="right") / len(needed)
        points = [
            (x_of(budget), round(_BOTTOM - (_BOTTOM - _TOP) * share, 1))
            for budget, share in zip(budgets, shares, strict=True)
        ]
        shapes.append(_line(number, points))
        for budget, share, point in zip(budgets, shares, points, strict=True):
            tip = f"{agent_label(agents[number])}, within {budget:,} nodes: {100 * share:.1f}"
            shapes.append(_point(number, *point, tip))
    return "".join([*shapes, "</svg>"])


def _axes(title: str, top: int, across: str, ticks: dict[str, float]) -> list[str]:
    shapes = [
        f'<svg class="plot" viewBox="0 0 340 264" role="img" aria-label="{title}">',
        f'<text class="title" x="{_LEFT}" y="16">{title}</text>',
        f'<text x="{(_LEFT + _RIGHT) / 2}" y="{_BOTTOM + 36}" text-anchor="middle">{across}</text>',
        *(
            f'<text x="{x}" y="{_BOTTOM + 18}" text-anchor="middle">{text}</text>'
            for text, x in ticks.items()
        ),
        *(f'<path class="tick" d="M{x} {_BOTTOM}v4"/>' for x in ticks.values()),
    ]
    for tick in range(0, top + 1, top // 4):
        y = _BOTTOM - (_BOTTOM - _TOP) * tick / top
        shapes.append(f'<path class="grid" d="M{_LEFT} {y}H{_RIGHT}"/>')
        shapes.append(f'<text x="{_LEFT - 6}" y="{y + 4}" text-anchor="end">{tick}</text>')
    return shapes


def _line(number: int, points: Sequence[tuple[float, float]], sure: bool = True) -> str:
    corners, color = " ".join(f"{x},{y}" for x, y in points), _COLORS[number % len(_COLORS)]
    style = 'stroke-width="1.5"' if sure else 'stroke-dasharray="1 3" opacity="0.6"'
    return f'<polyline points="{corners}" fill="none" stroke="{color}" {style}/>'


def _point(number: int, x: float, y: float, tip: str, sure: bool = True) -> str:
    return f"<g><title>{escape(tip)}</title>{_marker(number, x, y, sure)}</g>"


def _marker(number: int, x: float, y: float, sure: bool = True) -> str:
    color = _COLORS[number % len(_COLORS)]
    style = f'fill="{color}"' if sure else f'fill="#fff" stroke="{color}" opacity="0.6"'
    return f'<path d="M{x} {y}{_MARKERS[number % len(_MARKERS)]}" {style}/>'
