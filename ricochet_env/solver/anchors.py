"""Sharing refutations between positions that differ only by walks.

A robot's *anchor* is the node from which it has only walked in the line of play in hand. A position's
*shadow* has some robots back on their anchors, and the moves of their walks added to the budget. In the
relaxed game those robots can walk again, so where the shadow is refuted the position is too. Many positions
have the same shadow, which makes it the better one to search first.
"""

import numpy as np

from ricochet_env.jit.bits import has_bit
from ricochet_env.jit.compiling import inline
from ricochet_env.rules.state import MAX_ROBOTS
from ricochet_env.solver.layout import STACK_FRAMES, Workspace, cell_of, node_in, part, with_node

# A row for each position on the line of play.
ANCHORS = part(
    ("position", np.int64, STACK_FRAMES),
    ("key", np.int64, STACK_FRAMES),  # every robot's anchor
    ("walks", np.int64, STACK_FRAMES),  # laid out like a key: each robot's moves since its anchor
    ("last", np.int64),  # the row of the position in hand
)


@inline
def begin_line(ws: Workspace, key: int) -> None:
    anchors = ws.anchors
    anchors.position[0], anchors.key[0], anchors.walks[0] = key, key, 0


@inline
def _is_beside(ws: Workspace, key: int, slot: int, other: int) -> bool:
    gap = abs(cell_of(node_in(key, slot)) - cell_of(node_in(key, other)))
    return (other < ws.arena.robots) & ((gap == 1) | (gap == ws.arena.cols))


@inline
def extend_line(ws: Workspace, row: int, key: int) -> int:
    """Note a position at most one move from that of the row before. Returns a bit for the slot that moved."""
    anchors, moved = ws.anchors, 0
    anchor, walks = anchors.key[row - 1], anchors.walks[row - 1]
    for mover in range(ws.arena.robots):
        if node_in(key, mover) == node_in(anchors.position[row - 1], mover):
            continue
        moved, walks = 1 << mover, with_node(walks, mover, node_in(walks, mover) + 1)
        for blocker in range(MAX_ROBOTS):
            # Ending beside another robot may have been a bump. A new anchor is never wrong.
            if _is_beside(ws, key, mover, blocker):
                for slot in (mover, blocker):
                    anchor, walks = with_node(anchor, slot, node_in(key, slot)), with_node(walks, slot, 0)
    anchors.position[row], anchors.key[row], anchors.walks[row], anchors.last = key, anchor, walks, row
    return moved


@inline
def walkers(ws: Workspace) -> int:
    """A bit for each slot that has walked since its anchor."""
    slots, walks = 0, ws.anchors.walks[ws.anchors.last]
    for slot in range(MAX_ROBOTS):
        slots |= (node_in(walks, slot) != 0) << slot
    return slots


@inline
def shadow_of(ws: Workspace, key: int, budget: int, slots: int) -> tuple[int, int]:
    """The key and the budget with some walkers, which must not have moved since, back on their anchors."""
    anchor, walks = ws.anchors.key[ws.anchors.last], ws.anchors.walks[ws.anchors.last]
    for slot in range(MAX_ROBOTS):
        key = with_node(key, slot, node_in(anchor if has_bit(slots, slot) else key, slot))
        budget += node_in(walks, slot) * has_bit(slots, slot)
    return key, budget
