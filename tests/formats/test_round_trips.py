"""What we write, we read back; what a format cannot hold, it refuses."""

import json
from pathlib import Path

import numpy as np
import pytest
from format_samples import SMALL, read

from ricochet_env import Board, Rules, deal, deal_many, load, save
from ricochet_env.formats import FORMATS, FormatError, dumps
from ricochet_env.rules import Wall

SAMPLES = Path(__file__).parents[1] / "data" / "formats"
CLASSIC = deal(0).replace(goal=next((t.color, t[:2]) for t in deal(0).board.targets if t.color == "blue"))


def game(puzzle):
    """All but the targets, which only decorate."""
    return puzzle.board.grid, puzzle.board.cols, puzzle.cells, puzzle.goal


@pytest.mark.parametrize("variant", ["classic", "silver", "barriers", "full", "mini"])
@pytest.mark.parametrize("format", ["json", "jsonl"])
def test_json_holds_every_variant(variant, format):
    puzzles = [puzzle.play(puzzle.legal_moves()[0]) for puzzle in deal_many(20, 1, variant)]
    assert read(dumps(puzzles, format)) == puzzles


@pytest.mark.parametrize("format", ["id", "dump"])
def test_driftingdroids_holds_boards_of_walls_with_their_faces(format):
    puzzles = deal_many(40, 2) + deal_many(10, 2, "silver")
    assert [each.to_dict() for each in read(dumps(puzzles, format))] == [each.to_dict() for each in puzzles]


@pytest.mark.parametrize("format", ["pddl", "asp", "dump"])
def test_the_game_survives(format):
    for puzzle in [SMALL, *deal_many(4, 3, "silver"), *deal_many(4, 3, "mini")]:
        if puzzle.goal.robot != "any":
            assert [game(each) for each in read(dumps(puzzle, format))] == [game(puzzle)]


@pytest.mark.parametrize("format", ["json", "pddl", "dump"])
def test_rows_and_columns_are_not_mixed_up(format):
    wide = SMALL.replace(board=Board.build(3, 32, [Wall(1, 30, "NE")]), goal=("red", (2, 31)))
    assert game(read(dumps(wide, format))[0]) == game(wide)


def test_faces_are_found_again_from_walls():
    assert dumps(read(dumps(CLASSIC, "pddl")), "id") == dumps(CLASSIC, "id")


def test_json_has_a_version_and_keeps_metadata():
    metadata = {"id": "größe\n", "length": np.int32(3), "tags": [{"a": None}]}
    text = dumps(SMALL.replace(metadata=metadata), "json")
    assert json.loads(text)["format_version"] == 1
    assert read(text)[0].metadata == metadata
    assert len(json.loads(dumps([SMALL, SMALL], "json"))) == 2


def test_json_never_holds_nan():
    metadata = {"score": float("nan"), "values": np.array([1, np.inf], np.float32), "by": {"a": (-np.inf,)}}
    written = json.loads(dumps(SMALL.replace(metadata=metadata)), parse_constant=pytest.fail)
    assert [written.get(key) for key in metadata] == [None, [1, None], {"a": [None]}]


@pytest.mark.parametrize("format", FORMATS)
def test_a_walled_in_robot_survives(format):
    puzzle = CLASSIC.replace(robots={**CLASSIC.robots, "green": (7, 7)})
    (back,) = read(dumps(puzzle, format))
    assert game(back) == game(puzzle)
    assert {move.robot for move in back.legal_moves()} == {"red", "blue", "yellow"}


@pytest.mark.parametrize("format", FORMATS)
def test_files_of_the_first_release_still_open(format):
    (puzzle,) = load(SAMPLES / f"v1.{format}")
    assert puzzle.board.grid == Board.from_faces(["1A", "2A", "3A", "4A"]).grid
    assert puzzle.robots == {"red": (0, 0), "green": (1, 1), "blue": (2, 2), "yellow": (3, 3)}
    assert puzzle.goal == ("red", (1, 4))


@pytest.mark.parametrize(
    ("puzzle", "formats", "reason"),
    [
        (deal(0, "barriers"), "pddl asp course id dump", "barriers"),
        (CLASSIC.replace(rules=Rules(must_turn=True)), "pddl asp course id dump", "must_turn"),
        (SMALL.replace(goal=("any", (1, 1))), "pddl asp course", "vortex"),
        (SMALL.replace(board=Board.build(3, 4)), "asp course", "not square"),
        (SMALL, "course", "its robots are red, green,"),
        (deal(1, "silver").replace(goal=("red", (0, 0))), "course", "silver, and not"),
        (SMALL, "id", "real faces"),
        (CLASSIC.replace(goal=("red", (0, 0))), "id", "not a target"),
        (CLASSIC.replace(robots={"blue": (0, 0)}), "id dump", "its robots are blue"),
        (SMALL.replace(metadata={"when": object()}), "json jsonl", "metadata"),
        ([SMALL, SMALL], "pddl asp course", "one puzzle"),
        ([], "json jsonl pddl id", "no puzzle"),
    ],
)
def test_a_refusal_gives_its_reason_and_keeps_the_old_file(tmp_path, puzzle, formats, reason):
    path = tmp_path / "old"
    path.write_text("precious")
    for format in formats.split():
        with pytest.raises(FormatError, match=reason):
            save(puzzle, path, format)
    assert list(tmp_path.iterdir()) == [path]
    assert path.read_text() == "precious"


def test_the_suffix_chooses_what_is_written_and_the_content_what_is_read(tmp_path):
    save(SMALL, tmp_path / "a.LP")
    assert "pos(red,1,1)." in (tmp_path / "a.LP").read_text()
    assert load((tmp_path / "a.LP").rename(tmp_path / "a.json")) == [SMALL]
    with pytest.raises(FormatError, match="suffix"):
        save(SMALL, tmp_path / "a.txt")
