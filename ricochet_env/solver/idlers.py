"""What the pair bound says about the helpers that take no part in a sole finisher's last bump."""

from ricochet_env.jit.bits import has_bit
from ricochet_env.jit.compiling import inline
from ricochet_env.rules.sliding import offset
from ricochet_env.solver.layout import FAR, Workspace, cell_of, node_in
from ricochet_env.solver.pairs import pair_row
from ricochet_env.solver.vectors import peek


@inline
def _pair_cost(ws: Workspace, finisher: int, helper: int) -> int:
    """Both are cells."""
    return peek(ws.pairs.costs, pair_row(ws, ws.arena.kind[0], finisher) + helper)


@inline
def pinned_helpers(ws: Workspace, key: int, budget: int) -> int:
    """A bit for each helper that has no move to spare. The finisher must be unable to finish alone."""
    if not ws.pairs.built or ws.arena.finishers > 1:
        return 0
    least, too_far = FAR, 0
    for slot in range(1, ws.arena.robots):
        cost = _pair_cost(ws, cell_of(node_in(key, 0)), cell_of(node_in(key, slot)))
        least, too_far = min(least, cost), too_far | (cost > budget) << slot
    return too_far if least >= budget else 0


@inline
def _moves_to_hit(ws: Workspace, start: int, stop: int, blocker: int) -> int:
    """A lower bound. The slide that ends on `stop` would have gone on to the blocker's cell."""
    row = start * ws.arena.width
    return max(peek(ws.pairs.rook, row + stop), peek(ws.pairs.rook, row + blocker), 1)


@inline
def _is_on_the_way(ws: Workspace, cell: int, finisher: int, helper: int, budget: int) -> bool:
    """Whether either could stop against a robot on the cell, and they still make the last bump in time."""
    for side in range(4):
        if not has_bit(peek(ws.arena.grid, cell), side):
            stop = cell + offset(side, ws.arena.cols)
            if _moves_to_hit(ws, finisher, stop, cell) + _pair_cost(ws, stop, helper) <= budget:
                return True
            if _moves_to_hit(ws, helper, stop, cell) + _pair_cost(ws, finisher, stop) <= budget:
                return True
    return False


@inline
def is_useless(ws: Workspace, key: int, slot: int, budget: int) -> bool:
    """Whether no robot stops against this helper in any shortest plan within the budget."""
    if not (ws.pairs.built and ws.pairs.rook_fits_finisher):
        return False
    finisher, cell = cell_of(node_in(key, 0)), cell_of(node_in(key, slot))
    if _pair_cost(ws, finisher, cell) <= budget:
        return False
    for other in range(1, ws.arena.robots):
        helper = cell_of(node_in(key, other))
        cost = _pair_cost(ws, finisher, helper)
        if cost < budget or (cost == budget and _is_on_the_way(ws, cell, finisher, helper, budget)):
            return False
    return True
