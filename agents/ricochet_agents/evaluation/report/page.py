"""The page's structure. Every text that a user chose goes through `escape`."""

import math
from html import escape
from importlib import resources

from ricochet_agents.evaluation import regret, tables
from ricochet_agents.evaluation.games import Played
from ricochet_agents.evaluation.report.plots import KEY_TO_POINTS, legend, plot_by_length, plot_by_nodes
from ricochet_agents.evaluation.report.replays import KEY_TO_BOXES, LONGEST_REPLAY, Replays
from ricochet_agents.players.search import decode_moves
from ricochet_env.render.scene import count_moves
from ricochet_env.rules import Move, Puzzle, pack
from ricochet_env.solver import solve_batch

FAILURES_PER_AGENT = 3
# A solution that is not stored is worth this many times the effort of a regret.
_SOLUTION_EFFORTS = 10

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'"
_KEY_TO_SCORES = (
    '<p class="key"><b>Optimal</b>: solved in the fewest moves possible. '
    "<b>Extra moves</b>: how many more than that a solved puzzle took. "
    "A move's <b>regret</b> is how many moves it throws away: 1, plus the optimal length after it, less that "
    "before it. <b>Regret per move</b> is 0 for optimal play, and 1 for play that gets no nearer. "
    "<b>Nodes</b>: the states that the agent scored for a puzzle.</p>"
)


def report_html(evaluation: Played) -> str:
    summary, replays = evaluation.summary, Replays()
    agents = summary["agents"]
    assets = resources.files("ricochet_agents.evaluation.report")
    parts = [
        '<!doctype html><html lang="en"><meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>Ricochet Robots: {escape(summary['source'])}</title>",
        f"<style>{(assets / 'report.css').read_text('utf-8')}</style>",
        "<main><h1>Ricochet Robots: agents against the optimum</h1>",
        *(f"<p>{escape(line)}</p>" for line in tables.describe(summary)),
        _table(tables.score_table(summary)),
        _KEY_TO_SCORES,
        _table(tables.group_table(summary)),
    ]
    if agents[0]["by_length"]:
        plots = "".join(plot_by_length(agents, score) for score in ("solved", "optimal", "extra_moves"))
        parts += [
            "<h2>By optimal length</h2>",
            legend(agents),
            f'<div class="plots">{plots}</div>',
            KEY_TO_POINTS,
        ]
        if any(agent["beam"] or agent["node_budget"] for agent in agents):
            plot = plot_by_nodes(agents, [_nodes_to_optimum(evaluation, agent["agent"]) for agent in agents])
            parts += ["<h2>By search</h2>", legend(agents), f'<div class="plots">{plot}</div>']
    parts += [
        _table(tables.difference_table(summary)),
        _table(tables.breakdown_table(summary, "robots")),
        _table(tables.breakdown_table(summary, "length"), folded=True),
        "<h2>Worst failures</h2><p>Unsolved puzzles, the easiest first, and then the longest detours.</p>",
        KEY_TO_BOXES,
        '<p id="no-scripts">Scripts are off here, as inside JupyterLab, so the replays have no controls. '
        "Open this file in a browser tab, or trust it.</p>",
    ]
    for agent in agents:
        worst = evaluation.worst(agent["agent"], FAILURES_PER_AGENT)
        parts.append(f"<h3>{escape(tables.agent_label(agent))}</h3>")
        parts += [_failure(evaluation, agent["agent"], index, replays) for index in worst]
        if not worst:
            parts.append("<p>None among the puzzles with a known optimum.</p>")
    parts += [
        f'</main><script type="application/json" id="pieces">{replays.pieces_json()}</script>',
        f"<script>{(assets / 'report.js').read_text('utf-8')}</script></html>\n",
    ]
    return "\n".join(parts)


def _nodes_to_optimum(evaluation: Played, agent: str) -> tuple[list[float], int]:
    """For each puzzle with an optimum, the count at which it was found, or infinity; and the most spent."""
    games = list(zip(evaluation.episodes[agent], evaluation.optima, strict=True))
    needed = [
        episode.found_after or 0 if episode.solved and len(episode.moves) == optimum.length else math.inf
        for episode, optimum in games
        if optimum.length is not None
    ]
    return needed, max(episode.nodes or 0 for episode, _ in games)


def _table(table: tables.TextTable, folded: bool = False) -> str:
    if not table.rows:
        return ""
    html = f'<div class="scroll">{tables.html_table(table)}</div>'
    title = escape(table.title)
    return f"<details><summary>{title}</summary>{html}</details>" if folded else f"<h2>{title}</h2>{html}"


def _failure(evaluation: Played, agent: str, index: int, replays: Replays) -> str:
    puzzle, optimum = evaluation.puzzles[index], evaluation.optima[index]
    episode = evaluation.episodes[agent][index]
    title = f"Puzzle {index}" + (f": {puzzle.metadata['id']}" if "id" in puzzle.metadata else "")
    outcome = (
        f"{agent}: {'solved in' if episode.solved else 'unsolved after'} {count_moves(len(episode.moves))}"
    )
    error = f'<p class="error">{escape(episode.error)}</p>' if episode.error else ""
    shown = episode._replace(moves=episode.moves[:LONGEST_REPLAY], solved=False)
    regrets = regret.regrets_by_move(puzzle, optimum.length, shown, evaluation.oracle)
    panes = replays.pane(outcome, puzzle, episode.moves, regrets)
    if best := optimum.moves or _find_solution(puzzle, _SOLUTION_EFFORTS * evaluation.regret_effort):
        panes += replays.pane(f"Optimal: {count_moves(len(best))}", puzzle, best)
    else:
        panes += f"<p>Optimal: {count_moves(optimum.length or 0)}. No solution is stored.</p>"
    return (
        f'<section class="failure"><h4>{escape(title)}</h4>{error}<div class="panes">{panes}</div></section>'
    )


def _find_solution(puzzle: Puzzle, effort: int) -> list[Move]:
    return decode_moves(solve_batch(pack([puzzle]), effort=effort).moves[0]) if effort else []
