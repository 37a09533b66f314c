import io
import json
import random

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from naive import random_puzzle

from ricochet_env import Board, Puzzle, PuzzleError, deal

CHANCE = random.Random(0)
PUZZLES = [
    deal(0).replace(metadata={"id": 7, "length": 5, "solution": ["red:N"], "score": 0.5}),
    deal(1, "full").play(deal(1, "full").legal_moves()[0]),
    deal(2, "mini"),
    *(Puzzle.from_dict(random_puzzle(CHANCE)) for _ in range(20)),
]
RECORDS = [puzzle.to_dict(metadata=True) for puzzle in PUZZLES]


def through_parquet(**options):
    return pd.read_parquet(io.BytesIO(pd.DataFrame(RECORDS).to_parquet()), **options)


ROUTES = {
    "pandas": lambda: pd.DataFrame(RECORDS).to_dict("records"),
    "pandas' JSON": lambda: json.loads(pd.DataFrame(RECORDS).to_json(orient="records")),
    "Parquet": lambda: through_parquet().to_dict("records"),
    "Parquet's rows": lambda: [row for _, row in through_parquet().iterrows()],
    "nullable types": lambda: [row for _, row in through_parquet().convert_dtypes().iterrows()],
    "Arrow": lambda: pa.array(RECORDS).to_pylist(),
}


@pytest.mark.parametrize("route", ROUTES)
def test_records_read_like_clean_ones(route):
    for record, clean, puzzle in zip(ROUTES[route](), RECORDS, PUZZLES, strict=True):
        assert Board.from_dict(record["board"]) == puzzle.board
        written = Puzzle.from_dict(record).to_dict(metadata=True)
        filled = {key: value for key, value in written.items() if value is not None}
        assert json.dumps(filled, sort_keys=True, allow_nan=False) == json.dumps(clean, sort_keys=True)


def test_numpy_values_and_whole_floats_are_numbers():
    record = {
        "format_version": 1.0,
        "board": {"faces": None, "rows": np.float32(3), "cols": np.int8(4), "walls": float("nan")},
        "robots": {"red": np.array([0.0, 1.0]), "blue": np.nan},
        "goal": {"robot": np.str_("red"), "cell": (2.0, np.uint8(3))},
        "rules": {"must_turn": np.True_, "barriers": None, "axes_used": {"red": None}},
    }
    expected = Puzzle(Board.build(3, 4), {"red": (0, 1)}, ("red", (2, 3)), ("deflect", True))
    assert Puzzle.from_dict(record) == expected


def test_metadata_is_written_as_plain_json():
    metadata = {
        "gone": np.nan,
        "kept": None,
        "weight": 1.0,
        "nested": {np.int64(1): [np.float32(0.5), np.inf, pd.NA], "array": np.array([[1, 2]])},
        "when": pd.Timestamp("2020-01-02"),
    }
    written = deal(0).replace(metadata=metadata).to_dict(metadata=True)
    assert json.dumps({key: written[key] for key in metadata if key in written}) == (
        '{"kept": null, "weight": 1.0, "nested": {"1": [0.5, null, null], "array": [[1, 2]]}, '
        '"when": "2020-01-02T00:00:00"}'
    )


def test_endless_nesting_is_refused():
    loop = []
    loop.append(loop)
    for key in "board", "note":
        with pytest.raises(PuzzleError, match="nested too deeply"):
            Puzzle.from_dict(RECORDS[0] | {key: loop})
