"""A table's public state, as numbers for agents and as text for people."""

import math

import numpy as np

from ricochet_env.render import to_text
from ricochet_env.render.scene import count_moves
from ricochet_env.table.game import Phase, Table

TABLE_FIELDS = (
    "demonstrating",
    "hourglass_running",
    "ticks_left",
    "moves_left",
    "must_leave",
    "chips_in_pile",
    "idle_rounds",
)
SEAT_FIELDS = ("chips", "bid", "place")


def table_numbers(table: Table) -> np.ndarray:
    """float32, by `TABLE_FIELDS`."""
    bidding = table.phase == Phase.BIDDING
    values = (
        table.phase == Phase.DEMONSTRATING,
        bidding and bool(table.bids),
        math.ceil(table.deadline - table.now) if bidding else 0,
        table.moves_left,
        table.chip is not None and table.puzzle.solved,
        len(table.pile),
        table.idle_rounds,
    )
    return np.array(values, np.float32)


def seat_numbers(table: Table, viewer: int) -> np.ndarray:
    """float32 (players, `SEAT_FIELDS`). The viewer comes first, so every seat sees the same kind of view."""
    seats = np.zeros((table.settings.players, len(SEAT_FIELDS)), np.float32)
    seats[:, 0] = table.scores
    for place, (player, moves) in enumerate(table.bids, 1 - table.failures):
        seats[player, 1:] = moves, max(place, 0)
    return np.roll(seats, -viewer, axis=0)


def table_text(table: Table, names: list[str]) -> str:
    lines = [to_text(table.puzzle), f"Round {table.round}, {table.phase}, {len(table.pile)} in the pile"]
    if table.phase == Phase.BIDDING:
        lines[-1] += f", {math.ceil(table.deadline - table.now)} ticks left"
    for player, name in enumerate(names):
        bid = table.bid_of(player)
        notes = [f"{name}: chips {table.scores[player]}", *[f"bids {count_moves(bid or 0)}"] * bool(bid)]
        notes += ["demonstrates"] * (player == table.demonstrator) + ["wins"] * (player in table.winners)
        lines.append(", ".join(notes))
    return "\n".join(lines)
