import pickle
import random

import numpy as np
import pytest
from naive import Game, random_puzzle

from ricochet_env import Board, Puzzle, PuzzleError, RicochetError, deal, deal_many
from ricochet_env.observations import decode_planes, encode
from ricochet_env.observations.padding import pad_batch
from ricochet_env.rules import Batch, Dealer, check_batch, pack, unpack
from ricochet_env.rules.play import landings, play_moves, solved
from ricochet_env.rules.state import BARRIER, STATE
from ricochet_env.solver import DistanceTracker, solve_batch

ENTRIES = {
    "solve_batch": lambda batch: solve_batch(batch, 5).length,
    "encode": lambda batch: encode(batch, "features"),
    "pad_batch": lambda batch: pad_batch(batch, 17, 18).grids,
    "landings": landings,
    "play_moves": lambda batch: play_moves(batch, 1).states["cells"],
    "measure": lambda batch: DistanceTracker(20, 5).measure(batch),
    "join": lambda batch: Batch.join([batch]).grids,
}
FIRST, SECOND = deal_many(6, 0, "barriers"), deal_many(6, 1, "barriers")


def edited(field, value, index=3):
    batch = pack(FIRST)
    batch.states[field][index] = value
    return batch


def with_grid(cell, flipped):
    """A batch as a program builds it by hand, with no checksum to give the change away."""
    batch = edited("checksum", 0)
    batch.grids[3, cell] ^= flipped
    return batch


def bad_batches():
    a, b = pack(FIRST), pack(SECOND)
    yield Batch(np.concatenate([a.grids, b.grids]), np.concatenate([a.states, b.states])), "another board"
    yield Batch(a.grids[-2:], a.states[-2:]), "not a row of the grids"
    yield Batch(a.grids[::-1], a.states), "another board"
    yield Batch(a.grids[:, :100], a.states), "does not fit"
    yield Batch(a.grids[0], a.states), "batch.grids"
    yield Batch(a.grids.astype(float), a.states), "batch.grids"
    yield Batch(a.grids.astype(int) + 256, a.states), "batch.grids"
    yield Batch(a.grids, a.states[0]), "one-dimensional"
    yield Batch(a.grids, a.states["cells"]), "STATE"
    yield Batch(a.states, a.grids), "batch.grids"
    yield a + b, "expected a Batch"
    yield a[:3], "expected a Batch"
    yield FIRST, "expected a Batch"
    yield edited("board", -1), r"states\[3\]: board -1"
    yield edited("goal", 256), "goal"
    yield edited("goal", -1), "goal"
    yield edited("cells", 256, (3, 1)), "off the 16×16 board"
    yield edited("cells", -2, (3, 1)), "off the 16×16 board"
    yield edited("cells", a.states["cells"][3, 0], (3, 1)), "share a cell"
    yield edited("cells", np.flatnonzero(a.grids[3] & BARRIER)[0], (3, 1)), "on a barrier"
    yield edited("cells", -1), "no such robot"
    yield edited("goal_robot", 4), "no such robot"
    yield edited("goal_robot", 6), "no such robot"
    yield edited("axes", 4), "axes"
    yield edited("rows", 0), "rows and cols"
    yield edited("cols", 33), "rows and cols"
    for cell, bit in (3, 1), (255, 2), (250, 4), (0, 8), (100, 2), (100, 4), (0, BARRIER):
        yield with_grid(cell, bit), "is no 16×16 board"


@pytest.mark.parametrize("entry", ENTRIES)
def test_every_entry_refuses_a_bad_batch(entry):
    for batch, why in bad_batches():
        with pytest.raises(PuzzleError, match=why):
            ENTRIES[entry](batch)


def released_layout(states):
    """The states as release 0.1 laid them out, with garbage where the checksum now is."""
    fields = [(name, STATE[name]) for name in STATE.names if name != "checksum"]
    old = np.full(len(states) * STATE.itemsize, 0xAB, np.uint8).view(np.dtype(fields, align=True))
    for name, _ in fields:
        old[name] = states[name]
    return old


@pytest.mark.parametrize("entry", ENTRIES)
def test_every_entry_takes_a_sound_batch_however_it_was_made(entry):
    grids, states = pack(FIRST)
    frozen = [np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape) for array in (grids, states)]
    by_hand, shifted = np.zeros(len(states), STATE), states.copy()
    for name in STATE.names[:-1]:
        by_hand[name] = states[name]
    shifted["board"] += 6
    expected = ENTRIES[entry](Batch(grids, states))
    for batch in [
        Batch(grids, by_hand),
        Batch(np.concatenate([pack(SECOND).grids, grids]), shifted),
        Batch(np.asfortranarray(grids), states.repeat(2)[::2]),
        Batch(grids.astype(int), released_layout(states)),
        Batch(*frozen),
        pickle.loads(pickle.dumps(Batch(grids, states))),
    ]:
        assert np.array_equal(ENTRIES[entry](batch), expected)


def test_random_damage_is_refused_or_leaves_a_puzzle_with_the_right_length():
    chance, outcomes = random.Random(1), []
    for _ in range(1500):
        grids, states = batch = pack([Puzzle.from_dict(random_puzzle(chance, 300))])
        states["checksum"] = 0
        damaged = chance.choice([grids[0], states.view(np.uint8)[:24]])
        damaged[chance.randrange(len(damaged))] ^= chance.choice([1, 2, 4, 8, 16, 32, 64, 128, 255])
        try:
            distance = solve_batch(batch).distance[0]
        except PuzzleError:
            outcomes.append("refused")
            continue
        outcomes.append("solved")
        encode(batch, "features"), encode(batch, "state"), landings(batch)
        rows, cols = int(states["rows"][0]), int(states["cols"][0])
        puzzle = unpack(states[0], Board(rows, cols, grids[0, : rows * cols].tobytes()))
        if not any(puzzle.axes):  # The naive rules start with no axis used.
            assert Game(puzzle.to_dict()).shortest() == (None if distance == np.inf else distance)
    assert min(outcomes.count("refused"), outcomes.count("solved")) > 300


def test_goals_robots_and_rules_may_be_edited():
    batch = pack(FIRST[:1])
    batch.states["goal"], batch.states["must_turn"], batch.states["cells"][0, 4] = 17, True, 0
    puzzle = unpack(check_batch(batch).states[0], FIRST[0].board)
    assert (puzzle.goal.cell, puzzle.rules.must_turn, puzzle.robots["silver"]) == ((1, 1), True, (0, 0))


def same_bytes(first, second):
    return all(a.tobytes() == b.tobytes() for a, b in zip(first, second, strict=True))


def test_taking_and_joining_agree_with_packing():
    chance = random.Random(0)
    puzzles = [*FIRST, *(Puzzle.from_dict(random_puzzle(chance)) for _ in range(20)), *FIRST[:2]]
    batch = pack(puzzles)
    assert batch.size == 28
    for rows in 3, -1, slice(4, 9), slice(None, None, -3), [9, 2, 9], np.arange(28) % 3 == 0, []:
        taken = batch.take(rows)
        assert same_bytes(Batch.join([taken]), pack(puzzles[row] for row in np.arange(28)[rows].reshape(-1)))
        assert not np.shares_memory(taken.states, batch.states)
    assert same_bytes(Batch.join([pack(puzzles[:9]), pack([]), batch.take(slice(9, None))]), batch)
    assert Batch.join([]).size == 0
    for rows in 28, "goal", [1.5], np.ones(3, bool):
        with pytest.raises(PuzzleError, match="rows"):
            batch.take(rows)


def test_equal_states_have_equal_bytes():
    puzzle = deal(3, "full", split="all")
    batch = pack([puzzle] * 50)
    states, wanted = batch.states, batch.states[0].tobytes()
    assert sum(STATE[name].itemsize for name in STATE.names) == STATE.itemsize
    dealt = Dealer("full").batch(3, 1).states
    dealt["board"] = 0
    for copies in (
        states[np.arange(50)[::-1]],
        states[::2].copy(),
        np.concatenate([states, states]),
        play_moves(batch, -1).states,
        decode_planes(encode(batch.take(0))).states,
        dealt,
    ):
        assert {state.tobytes() for state in copies} == {wanted}


def test_a_board_keeps_its_checksum_in_every_release():
    assert pack([deal(0, split="all"), deal(0, "mini", split="all")]).states["checksum"].tolist() == [
        27375,
        61022,
    ]


def test_states_without_their_grids_are_checked_too():
    dealer = Dealer("barriers", "train")
    states = dealer.batch(0, 5).states
    one_by_one = [unpack(state, dealer.boards[state["board"]]) for state in states]
    assert one_by_one == dealer.unpack(list(states)) == dealer.unpack(states)
    for call, why in [
        (lambda: solved(edited("goal", 999).states), "goal"),
        (lambda: solved(pack(FIRST)), "STATE"),
        (lambda: unpack(pack(FIRST).states[0], FIRST[1].board), "another board"),
        (lambda: unpack(pack(FIRST).states[0], deal(0, "mini").board), "16×16"),
        (lambda: unpack(pack(FIRST).states, FIRST[0].board), "one row"),
        (lambda: Dealer("barriers", "test").unpack(states), "board"),
    ]:
        with pytest.raises(PuzzleError, match=why):
            call()


@pytest.mark.parametrize("moves", [[1, 2], np.zeros((6, 1), int), 1.5, "red:N", None])
def test_bad_moves_are_named(moves):
    with pytest.raises(PuzzleError, match="moves"):
        play_moves(pack(FIRST), moves)


@pytest.mark.parametrize("slots", [None, [0, 1], [0, 1, 2, 3, 4, 5], [0, 1, 2, 3, 4, 4]])
def test_bad_slots_are_named(slots):
    with pytest.raises(RicochetError, match="slots"):
        DistanceTracker(5).measure(pack(FIRST), slots)
