"""Files as people, Windows and mail programs leave them read like the clean ones."""

import io
import json
import quopri
import textwrap

import pandas as pd
import pytest
from format_samples import ASP, COURSE, COURSE_PUZZLE, PDDL, SMALL, Trickle, read

from ricochet_env import deal_many, load
from ricochet_env.formats import FormatError, dumps

DEALT = deal_many(3, 5)
DUMP = dumps(DEALT[0], "dump").strip()
PRETTY = json.dumps(SMALL.to_dict(), indent=2) + "\n"
CLEAN = {
    "object": (PRETTY, [SMALL], "//"),
    "objects": (PRETTY * 2, [SMALL] * 2, "#"),
    "array": (json.dumps([each.to_dict() for each in DEALT], indent=1) + "\n", DEALT, "//"),
    "lines": (dumps(DEALT), DEALT, "#"),
    "pddl": (PDDL, [SMALL], ";"),
    "asp": (ASP, [SMALL], "%"),
    "course": (COURSE, [COURSE_PUZZLE], "#"),
    "id": (dumps(DEALT, "id"), DEALT, "#"),
    "dump": (dumps(DEALT, "dump"), DEALT, "#"),
}


@pytest.fixture(params=CLEAN)
def clean(request):
    return CLEAN[request.param]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_encodings(clean, encoding):
    assert read(clean[0].encode(encoding)) == clean[1]


@pytest.mark.parametrize("ending", ["\r\n", "\r", "\n\n \t\n", "  \n\t"])
def test_line_endings_and_blank_lines(clean, ending):
    assert read(("\n" + clean[0]).replace("\n", ending)) == clean[1]
    assert read(clean[0].strip()) == clean[1]


@pytest.mark.parametrize("size", [1, 7, 10**6])
def test_comments_wherever_a_block_ends(clean, size):
    text, puzzles, mark = clean
    comment = f' {mark} Größe "3, {{ (at robot-1 cell-2-2) pos(blue,2,2). */\r\n'
    commented = comment + text.replace("\n", comment)
    assert load(Trickle(commented.encode(), size)) == puzzles
    assert load(Trickle(commented.encode("utf-8-sig"), size)) == puzzles


@pytest.mark.parametrize("name", [name for name in CLEAN if name != "dump"])
def test_letter_case(name):
    text, puzzles, _ = CLEAN[name]
    assert read(text.upper()) == read(text.lower()) == puzzles


def test_a_file_opened_as_text(clean):
    assert load(io.StringIO(clean[0])) == clean[1]


@pytest.mark.parametrize("name", ["object", "array", "lines", "course", "id", "dump"])
def test_a_markdown_fence(name):
    assert read(f"```text\n{CLEAN[name][0]}```\n") == CLEAN[name][1]


def test_joined_files_with_byte_order_marks():
    assert read(dumps(SMALL).encode("utf-8-sig") * 2) == [SMALL] * 2


@pytest.mark.parametrize("size", [1, 10**6])
def test_json_with_block_comments_and_trailing_commas(size):
    text = '/* a\n*/[{"id": "a//b,]#", /* two\nlines */' + PRETTY[1:].replace("\n}", ",\n}") + ",]"
    (puzzle,) = load(Trickle(text.encode(), size))
    assert (puzzle, puzzle.metadata) == (SMALL, {"id": "a//b,]#"})


@pytest.mark.parametrize("width", [1, 5, 19, 40, 72])
@pytest.mark.parametrize("quote", ["", "> > "])
def test_a_dump_wrapped_in_a_mail(width, quote):
    wrapped = "\n".join(quote + line for line in textwrap.wrap(DUMP, width))
    assert read(wrapped) == DEALT[:1]
    assert read(f"Subject: hard one!\n\nHello!\nThe target (red) is far:\n{wrapped}\n-- \nAnn\n") == DEALT[:1]


def test_dumps_in_quoted_printable_and_on_one_line():
    puzzles = deal_many(12, 6)
    text = dumps(puzzles, "dump")
    assert "=!" in text
    assert read(quopri.encodestring(text.encode())) == puzzles
    assert read(text.replace("\n", " ")) == puzzles


def test_a_labelled_id_among_notes():
    assert read(f"A hard one.\n\ngame ID: {dumps(DEALT[0], 'id')}\nHave fun!") == DEALT[:1]


@pytest.mark.parametrize("via_parquet", [False, True])
def test_files_that_went_through_pandas(tmp_path, via_parquet):
    turning = deal_many(1, 1, "full")[0]
    puzzles = [DEALT[0].replace(metadata={"length": 5}), turning.play(turning.legal_moves()[0]), SMALL]
    frame = pd.read_json(io.StringIO(dumps(puzzles)), lines=True)
    if via_parquet:
        frame.to_parquet(tmp_path / "a.parquet")
        frame = pd.read_parquet(tmp_path / "a.parquet")
    with_nan = json.dumps(frame.to_dict("records"), default=lambda array: array.tolist())
    assert "NaN" in with_nan
    for text in frame.to_json(orient="records"), frame.to_json(orient="records", lines=True), with_nan:
        assert read(text) == puzzles
        assert "NaN" not in dumps(read(text))
        assert "length(5)." in dumps(read(text)[0].replace(goal=("red", (0, 0))), "asp")
    for orient in "columns", "index", "split", "table":
        with pytest.raises(FormatError, match='orient="records"'):
            read(frame.to_json(orient=orient))
