import pytest

from ricochet_env import Board, deal, deal_many
from ricochet_env.rules import VARIANTS, Dealer, Symmetry, variant_boards


def test_the_faces_make_every_standard_board():
    boards = variant_boards("full")
    assert len(set(boards)) == 6144
    assert len(variant_boards("classic")) + len(variant_boards("barriers")) == 6144
    for board in boards:
        assert len({target[2:] for target in board.targets}) == 17
    for board in boards[::97]:
        assert len(board.barriers) == 2 * sum(face[1] == "D" for face in board.faces)
        assert all(board.is_closed((row, col)) for row in (7, 8) for col in (7, 8))
        turned = Symmetry(1).board(board)
        assert turned == Board.from_faces(turned.faces) != board


@pytest.mark.parametrize("variant", VARIANTS)
def test_deals_follow_their_variant(variant):
    puzzles = deal_many(400, 3, variant)
    assert puzzles[0] == deal(3, variant) != deal(4, variant)
    for puzzle in puzzles:
        assert puzzle.replace() == puzzle  # It passes the constructor's checks.
        targets = {target[:2]: target.color for target in puzzle.board.targets}
        assert targets[puzzle.goal.cell] == puzzle.goal.robot
        assert not targets.keys() & set(puzzle.robots.values())
        assert len(puzzle.robots) == VARIANTS[variant].robots
        assert puzzle.rules.must_turn == (variant == "full")
    assert len({puzzle.goal.robot for puzzle in puzzles}) == (2 if variant == "mini" else 5)
    assert {bool(puzzle.board.barriers) for puzzle in puzzles} == {
        "barriers": {True},
        "full": {True, False},
    }.get(variant, {False})


def test_a_stream_can_be_entered_anywhere():
    dealer = Dealer("silver", "val")
    assert dealer.unpack(dealer.batch(5, 3, first=7).states) == deal_many(10, 5, "silver", split="val")[7:]
