"""A broken file is refused with its name, its line and the cause. Nothing is guessed."""

import gzip
import io
import itertools
import json
import random
import re
import tracemalloc

import pytest
from format_samples import ASP, PDDL, SMALL, Trickle, read

from ricochet_env import deal, load
from ricochet_env.formats import FormatError, dumps, iter_puzzles
from ricochet_env.formats.limits import MAX_TEXT

LINE = dumps(SMALL)
PRETTY = json.dumps(SMALL.to_dict(), indent=1)
FULL_PDDL = dumps(SMALL, "pddl")
ID, DUMP = dumps(deal(0), "id"), dumps(deal(0), "dump")

BROKEN = [
    (LINE + "\n" + LINE[:-3] + "\n" + LINE * 2, 3, "line ends before"),
    (LINE + '{"board":\n' + LINE * 2, 2, "line ends before"),
    (LINE[:40] + "\n" + LINE, 1, "line ends before"),
    (LINE * 2 + LINE[:-3] + "\n\n", 3, "file ends before"),
    (LINE + "oops\n" + LINE, 2, "expected a puzzle"),
    (LINE + LINE.replace('"green": [2', '"red": [2'), 2, "'red' is given twice"),
    (LINE + LINE.replace("[2, 1]", "[2, 7]"), 2, "robots.green"),
    (LINE.replace('version": 1', 'version": 2'), 1, "newer release"),
    (LINE.replace("[2, 1]", f"[2, {'9' * 5000}]"), 1, "too many digits"),
    (LINE.replace("{", '{"x": ' + "[" * 64 + "]" * 64 + ",", 1), 1, "nested deeper"),
    (PRETTY.replace('"cols": 3', '"cols" 3'), 4, "broken JSON"),
    (f"[\n{LINE}{LINE}]", 3, "expected , or ]"),
    (f"[\n{LINE},{LINE}", 4, "closing ]"),
    ((LINE + LINE.replace("{", '{"id": "é",', 1)).encode("cp1252"), 2, "UTF-8"),
    (LINE.encode("utf-16"), 1, "save it as UTF-8"),
    (LINE.encode("utf-16-le"), 1, "save it as UTF-8"),
    (gzip.compress(b"{}"), 1, "unpack"),
    ("\n\nrow,col\n", 3, "none of the formats"),
    (PDDL.replace("(BLOCKED cell-3-1 west)", ""), 4, "(BLOCKED cell-3-1 west) is missing"),
    (PDDL.replace("cell-2-1 east", "cell-2-1 up"), 4, "expected (NEXT"),
    (PDDL.replace("cell-2-1 east)", "cell-2-1 east"), 4, "never closed"),
    (PDDL.replace("robot-3 cell-2-3", "robot-3 cell-4-3"), 7, "off the board"),
    (PDDL.replace("robot-3 cell-2-3", "robot-3 cell-1-1"), 7, "already holds red"),
    (PDDL.replace("robot-3 cell-2-3", "robot-1 cell-2-3"), 7, "already starts"),
    (PDDL.replace("robot-3 cell-2-3", "robot-9 cell-2-3"), 7, "robot-9"),
    (PDDL.replace("robot-3 cell-3-1", "robot-2 cell-3-1"), 9, "no blue robot"),
    (PDDL.replace("(and", "(and (at robot-1 cell-2-2)"), 9, "second goal"),
    (PDDL.replace("(and", "(or"), 9, "the goal must be"),
    (PDDL.replace(") (nothing-is-moving)", ")"), 9, "passing over"),
    (PDDL.replace("(:init", "(:init (= (step-cost) 1)"), 3, "step-cost must be 0"),
    (PDDL.replace("(:init", "(:init (NEXT cell-3-1 cell-1-1 east)"), 3, "not the neighbour"),
    (PDDL.replace(" cell-2-2", ""), 2, "missing"),
    (PDDL.replace("cell-3-3", "cell-3-33"), 2, "from 2 to 32"),
    (PDDL.replace("ricochet-robots", "sokoban"), 1, "domain"),
    (PDDL + ")", 10, "brackets match"),
    (FULL_PDDL.replace("(NEXT cell-1-1 cell-1-2 south)", ""), 8, "cell-1-2 south) is missing"),
    (FULL_PDDL.replace("(free cell-2-2)", ""), 8, "cell-2-2 is not free"),
    ("(define (domain ricochet-robots))", 1, "a PDDL domain"),
    (ASP.replace("east).", "east)"), 2, "full stop"),
    (ASP.replace("east", "up"), 2, "expected barrier"),
    (ASP.replace("east", "1,1"), 2, "expected barrier"),
    (ASP.replace("barrier", "barier"), 2, "looks like a wall"),
    (ASP.replace("barrier", "#show pos/3\nbarrier"), 2, "full stop"),
    (ASP.replace("red,1,1", "red,0,1"), 3, "off the board"),
    (ASP.replace("red", "pink"), 3, "expected a robot"),
    (ASP.replace("1..3", "1;3"), 1, "dim(2) is missing"),
    (ASP.replace("1..3", "1..999999999"), 1, "at most 32"),
    (ASP.replace("target", "%"), 1, "no goal"),
    (ASP + "target(red,2,2).", 6, "second goal"),
    (ASP + "barrier(X,2,south) :- dim(X).", 6, "rules are not run"),
    (ASP + "pos(blue,2,2) :- dim(2).", 6, "rules are not run"),
    (ASP + "{ barrier(1,1,east) }.", 6, "expected one fact"),
    (ASP + '#include "walls.lp".', 6, "other files"),
    (ASP + "%* barrier(1,1,east).", 6, "never closed"),
    (ASP + "barrier(1..32,1..32,east).\n" * 99, 54, "more facts than the limit"),
    (ID + "\n" + ID[:-2] + "\n" + ID, 3, "expected a DriftingDroids ID"),
    (ID + "oops\n" + ID, 2, "oops"),
    ("oops\n" + ID, 1, "oops"),
    (ID + "0123+50+00112233+14", 2, "announces 5 robots"),
    (ID + "0123+44+00112233+14", 2, "robot 4"),
    (ID + "0123+20+0000+14", 2, "already holds red"),
    (DUMP + DUMP[:60] + DUMP[64:], 2, "checksum"),
    (DUMP + DUMP[:60] + "\n" + DUMP, 2, "cut short"),
    (DUMP + DUMP[:60], 2, "cut short"),
    (DUMP + DUMP[:12], 2, "cut short"),
    (DUMP + DUMP[4:] + DUMP, 2, "expected a DriftingDroids"),
]


@pytest.mark.parametrize(("content", "line", "reason"), BROKEN, ids=[case[2] for case in BROKEN])
def test_the_message_names_file_line_and_cause(tmp_path, content, line, reason):
    path = tmp_path / "broken"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    with pytest.raises(FormatError, match=re.escape(f"{path}, line {line}: ") + ".*" + re.escape(reason)):
        load(path)


@pytest.mark.parametrize("text", ["", "\n \n", "\ufeff", "[]", "% nothing"])
def test_a_file_without_puzzles(text):
    with pytest.raises(FormatError, match="no puzzle"):
        read(text)


class Endless(io.RawIOBase):
    def __init__(self, start, repeated):
        self.blocks = itertools.chain(
            [start.encode()] * bool(start), itertools.repeat(repeated.encode() * 500)
        )
        self.served = 0

    def read(self, _size=-1):
        block = next(self.blocks)
        self.served += len(block)
        assert self.served < 3 * MAX_TEXT
        return block


@pytest.mark.parametrize(
    ("start", "repeated"),
    [
        ("", " \n"),
        ("", "["),
        ("", "("),
        ("", "\0"),
        ("", "words "),
        ("/*", "words\n"),
        ("", '{"a":'),
        ('{"id": "', "xxxxxxxx"),
        ('{"id": [', "0,\n"),
        ('{"id": /*', "words\n"),
        (LINE, "# words\n"),
        ("", "dim(1).\n"),
        (ID[:-1], "0000"),
        (DUMP[:40], "AAAA\n"),
        (DUMP, "words\n"),
    ],
    ids=lambda text: text[:10],
)
def test_endless_input_is_refused_after_a_bounded_read(start, repeated):
    with pytest.raises(FormatError, match=r"limit|expected a puzzle|none of the formats|not UTF-8"):
        load(Endless(start, repeated))


@pytest.mark.parametrize(("start", "each"), [("", LINE), ("[", LINE.strip() + ","), ("", ID)], ids=range(3))
def test_puzzles_stream_in_constant_memory(start, each):
    puzzles = iter_puzzles(Endless(start, each))
    tracemalloc.start()
    try:
        sizes = []
        for _ in range(3):
            assert sum(1 for _ in itertools.islice(puzzles, 1000)) == 1000
            sizes.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
    assert sizes[2] - sizes[1] < 10_000


SPLINTERS = [
    *'{}[]()",.:;%#!+-=>/*\\\n 0',
    "null",
    "true",
    "1e999",
    "9" * 5000,
    "..",
    "%*",
    ":-",
    "é",
    "²",
    "İ",
]


def mutate(text, rng):
    for _ in range(rng.randint(1, 3)):
        at, other = rng.randrange(len(text) + 1), rng.randrange(len(text) + 1)
        piece = rng.choice(["", rng.choice(SPLINTERS), text[other : other + rng.randint(1, 30)]])
        text = text[:at] + piece + text[at + rng.choice([0, 1, 1, 3, 20]) :]
    content = bytearray(text.encode(rng.choice(["utf-8"] * 9 + ["utf-16"])))
    if content and rng.random() < 0.1:
        content[rng.randrange(len(content))] = rng.randrange(256)
    return bytes(content)


def outcome(stream):
    try:
        return load(stream)
    except FormatError:
        return "refused"


@pytest.mark.parametrize(
    "text", [LINE * 2, f"[{PRETTY}]", dumps(deal(0, "full")), PDDL, ASP, ID * 2, DUMP], ids=range(7)
)
def test_fuzzed_files_raise_only_our_error_however_they_arrive(text):
    rng, refused = random.Random(len(text)), 0
    for _ in range(500):
        content = mutate(text, rng)
        whole = outcome(io.BytesIO(content))
        assert outcome(Trickle(content, 23)) == whole
        refused += whole == "refused"
    assert 0 < refused < 500
