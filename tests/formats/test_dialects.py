"""What each format means, on input that our own writers did not make."""

import base64
import struct
import zlib

import pytest
from format_samples import ASP, PDDL, SMALL, read

from ricochet_env import Board, load
from ricochet_env.formats import FormatError, dumps


def dump_of(data, size=None):
    text = base64.b64encode((len(data) if size is None else size).to_bytes(4) + zlib.compress(data))
    return f"!DriftingDroids_game!{zlib.crc32(text):08X}!{text.decode()}!"


def small_dump(version=0, side=3, goal=2):
    """The sample puzzle, with its wall stored from the west only and no border."""
    walls = bytearray(4 * 9)
    walls[9 + 1] = 1
    goals = struct.pack(">iiBBiBBB", 1, 2, 1, 2, goal, 1, 2, 1)
    return struct.pack(">BiiBii4B", version, side, side, 2, 0, 7, 0, 0, 0, 0) + walls + goals


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("dim(1..3).", "dim(3). dim(1). dim(2)."),
        ("dim(1..3).", "dim(3)."),
        ("dim(1..3).", "dim(1;2;3)."),
        ("dim(1..3).", "#const n = 3.\ndim(1 .. n)."),
        ("barrier(2,1,east)", "barrier( 2, 1,\n 1,0)"),
        ("barrier(2,1,east)", "barrier(3,1,-1,0). barrier(3,1,west). barrier(1..3,1,north)"),
        ("pos(red,1,1)", "robot(red;green). initial_pos(red ,1 , 1). length(9)"),
        ("pos(red,1,1)", "pos(red,1,1,0)"),
        ("pos(red,1,1).\npos(green,2,3)", "pos(red,1,1; green,2,3)"),
    ],
)
def test_asp_spellings(old, new):
    assert read(ASP.replace(old, new)) == [SMALL]


def test_asp_rules_scripts_and_comments_are_not_facts():
    program = """
        %* barrier(1,1,east). %* nested *% pos(blue,2,2). *%
        #script (python)
        print("target(red,1,2).")
        #end.
        { pick(R) : pos(R,_,_) }.
        barrier(A+1,B,west) :- barrier(A,B,east), dim(A+1).
        barrier(A,3,south) :- dim(A).
        pos(R,A,B,0) :- pos(R,A,B).
        :- target(R,A,B), not pos(R,A,B,9).
        :~ pick(R). [1,R]
        note("50%. pos(blue,2,2).").
        #external target(R,A,B) : pos(R,A,B).
        #show pick/1.
    """
    assert read(program + ASP) == read(ASP + program) == [SMALL]


def test_pddl_numbers_its_robots_red_blue_green_yellow():
    text = PDDL.replace("(:init", "(:init (at robot-2 cell-2-2) (at robot-4 cell-3-2)")
    assert read(text)[0].robots == {"red": (0, 0), "green": (2, 1), "blue": (1, 1), "yellow": (1, 2)}


def test_pddl_problems_after_their_domain():
    assert read("(define (domain ricochet-robots) (:types cell))\n" + PDDL * 2) == [SMALL] * 2


def test_an_id_in_place_of_a_path():
    (puzzle,) = load("05A3+5F+0010FF2345+75")
    assert puzzle.board.faces == ("1A", "2B", "3C", "4A")
    assert list(puzzle.robots.values()) == [(0, 0), (1, 0), (15, 15), (2, 3), (4, 5)]
    assert puzzle.goal == ("any", (7, 5))


def test_an_ids_faces_have_no_barriers_and_may_repeat():
    (walls_only,) = load("CDEF+10+00+31")
    assert walls_only.board.walls == Board.from_faces(["1D", "2D", "3D", "4D"]).walls
    assert not walls_only.board.barriers
    for text in ("CDEF+10+00+31\n", "0000+10+00+14\n"):
        assert dumps(read(dumps(read(text))), "id") == text


def test_a_dumps_wall_may_be_stored_from_one_side():
    (puzzle,) = read(dump_of(small_dump()))
    assert puzzle.board.targets == ((0, 2, "green", "square"),)
    assert puzzle.board.grid == SMALL.board.grid
    assert puzzle.replace(board=SMALL.board) == SMALL


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        (dump_of(small_dump(version=1)), "version 1"),
        (dump_of(small_dump(side=2**30)), "from 2 to 32"),
        (dump_of(small_dump(goal=-1)), "no active goal"),
        (dump_of(small_dump(goal=9)), "goal.cell"),
        (dump_of(small_dump()[:-1]), "ends too soon"),
        (dump_of(small_dump() + b"x"), "after its end"),
        (dump_of(bytes(10**7)), "past the limit"),
        (dump_of(bytes(10**7), size=100), "100 bytes that it announces"),
    ],
    ids=lambda value: value[:24],
)
def test_bad_dumps(text, reason):
    with pytest.raises(FormatError, match=reason):
        read(text)


def test_fuzzed_data_behind_a_good_checksum_raises_only_our_error():
    outcomes = set()
    for position in range(len(small_dump())):
        for byte in (0, 4, 5, 127, 255):
            data = bytearray(small_dump())
            data[position] = byte
            try:
                outcomes.add(len(read(dump_of(data))))
            except FormatError:
                outcomes.add("refused")
    assert outcomes == {1, "refused"}
