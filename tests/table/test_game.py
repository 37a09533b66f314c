"""The numbered rules of docs/table.md, on the state machine."""

import random
from collections import Counter
from dataclasses import replace

import pytest

from ricochet_env import Board, Goal, IllegalMoveError, Puzzle, RicochetError, deal
from ricochet_env.rules import Target
from ricochet_env.table import Bid, IllegalActionError, Phase, Settings, Table, shortest_plan


def start(players=2, seed=0, **settings):
    return Table.start(deal(seed), Settings(players, **settings), seed)


def small(targets, robots, seed=0, **settings):
    """An open 4×4 board without `must_turn`."""
    board = Board.build(4, 4, targets=[Target(*cell, color, "circle") for color, cell in targets])
    puzzle = Puzzle(board, robots, ("any", (1, 1)))
    return Table.start(puzzle, Settings(must_turn=False, **settings), seed)


def close_bidding(table):
    return table.at(table.deadline)


def show(table, moves):
    for move in moves:
        table = table.move(table.demonstrator, move)
    return table


def win_round(table, player):
    if table.phase == Phase.ROUND_OVER:
        table = table.next_round(table.now)
    plan = shortest_plan(table.markers)
    return show(close_bidding(table.bid(player, len(plan), table.now)), plan)


def all_chips(table):
    return Counter([*table.pile, *filter(None, [table.chip]), *(chip for won in table.won for chip in won)])


def test_rule_1_seventeen_chips_are_shuffled_and_one_names_the_goal():
    table = start()
    assert all_chips(table) == Counter(Goal(t.color, (t.row, t.col)) for t in table.puzzle.board.targets)
    assert (len(table.pile), table.phase, table.puzzle.goal) == (16, Phase.BIDDING, table.chip)
    assert table.puzzle.rules.must_turn
    assert start() == table
    assert len({Table.start(deal(0), seed=seed).chip for seed in range(200)}) == 17


def test_rule_2_the_first_bid_starts_the_hourglass():
    table = start().bid(0, 9, now=280).bid(1, 30, now=339.9)
    assert (table.phase, table.deadline) == (Phase.BIDDING, 340)
    assert table.at(340).phase == Phase.DEMONSTRATING
    with pytest.raises(IllegalActionError, match="bidding is closed"):
        table.bid(1, 3, now=340)


def test_rule_2_a_bid_is_lowered_and_never_raised():
    table = start().bid(0, 9, now=1).bid(0, 7, now=2)
    assert (table.bids, table.deadline) == ((Bid(0, 7),), 61)
    for moves in (7, 8):
        with pytest.raises(IllegalActionError, match=f"{moves} is not below 7"):
            table.bid(0, moves, now=3)


def test_rule_3_lowest_first_then_earliest():
    table = start(4).bid(0, 9, now=1).bid(3, 6, now=2).bid(1, 6, now=3).bid(0, 6, now=4).bid(2, 5, now=5)
    table, order = close_bidding(table), []
    while table.demonstrator is not None:
        order.append(table.demonstrator)
        table = table.give_up(table.demonstrator)
    assert order == [2, 3, 1, 0]


@pytest.mark.parametrize("spare", [0, 3])
def test_rule_3_success_takes_the_chip_and_the_robots_stay(spare):
    first = start()
    plan = shortest_plan(first.markers)
    table = show(close_bidding(first.bid(1, len(plan) + spare, now=0)), plan)
    assert (table.won, table.taker, table.phase) == (((), (first.chip,)), 1, Phase.ROUND_OVER)
    following = table.next_round(table.now)
    assert following.markers.robots == first.markers.play_all(plan).robots
    assert following.chip == first.pile[0]
    assert not following.markers.axes_used


def test_rule_4_a_failure_restores_the_robots_for_the_next_bidder():
    first = start()
    plan = shortest_plan(first.markers)
    table = close_bidding(first.bid(0, len(plan) - 1, now=0).bid(1, len(plan), now=1))
    table = show(table, plan[:-1])
    assert (table.demonstrator, table.puzzle, table.scores) == (1, first.markers, (0, 0))
    assert show(table, plan).scores == (0, 1)


def test_rule_5_the_chip_goes_back_and_the_pile_is_reshuffled():
    first = start()
    assert first.at(299.9).phase == Phase.BIDDING
    for table in first.at(300), close_bidding(first.bid(0, 5, now=0)).give_up(0):
        assert (table.phase, table.taker) == (Phase.ROUND_OVER, None)
        assert Counter(table.pile) == all_chips(first)
        assert tuple(chip for chip in table.pile if chip != first.chip) != first.pile


@pytest.mark.parametrize(
    "players, ending, chips",
    [
        (2, "first_to", 8),
        (3, "first_to", 6),
        (4, "first_to", 5),
        (5, "first_to", 17),
        (1, "first_to", 17),
        (2, "all_chips", 17),
    ],
)
def test_rule_6_the_end(players, ending, chips):
    table = start(players, ending=ending)
    for _ in range(chips):
        assert table.winners == ()
        table = win_round(table, players - 1)
    assert (table.phase, table.winners) == (Phase.GAME_OVER, (players - 1,))
    with pytest.raises(IllegalActionError, match="the game is over"):
        table.next_round(table.now)


def test_rule_6_ties_share_the_win():
    table = small([("red", (0, 3)), ("red", (3, 0))], {"red": (0, 0)}, players=3)
    assert win_round(win_round(table, 0), 2).winners == (0, 2)


@pytest.mark.parametrize("color", ["red", "any"])
def test_rule_7_a_chip_whose_robot_is_home_goes_back(color):
    for seed in range(10):
        table = small([(color, (0, 0)), ("red", (3, 3))], {"red": (0, 0)}, seed)
        assert (table.chip, table.pile) == (("red", (3, 3)), ((color, (0, 0)),))


def test_rule_7_does_not_apply_under_must_turn():
    puzzle = small([("red", (0, 0)), ("red", (3, 3))], {"red": (0, 0)}).markers
    assert {Table.start(puzzle, seed=seed).chip.cell for seed in range(10)} == {(0, 0), (3, 3)}


def test_rule_7_on_the_last_chip_the_robot_leaves_and_comes_back():
    table = small([("red", (0, 0))], {"red": (0, 0), "blue": (2, 2)})
    table = show(close_bidding(table.bid(0, 3, now=0)), ["blue:E", "red:S"])
    assert table.scores == (0, 0)
    assert table.move(0, "red:N").winners == (0,)


def test_rule_8_a_stalled_match_ends():
    table = close_bidding(start(max_idle_rounds=2))
    table = close_bidding((table := win_round(table, 1)).next_round(table.now))
    assert table.phase == Phase.ROUND_OVER
    assert close_bidding(table.next_round(table.now)).winners == (1,)


def test_chips_of_absent_robots_stay_in_the_box():
    assert set(all_chips(small([("red", (0, 3)), ("blue", (3, 0))], {"red": (0, 0)}))) == {("red", (0, 3))}
    assert small([], {"red": (0, 0)}).chip == ("any", (1, 1))


def test_undo_gives_the_move_back():
    table = close_bidding(start().bid(0, 9, now=0))
    assert table.move(0, table.puzzle.legal_moves()[0]).undo(0) == table
    with pytest.raises(IllegalActionError, match="no move to undo"):
        table.undo(0)


def test_illegal_actions_are_explained():
    bidding = small([("red", (3, 3))], {"red": (0, 0)}).at(5)
    showing = close_bidding(bidding.bid(0, 2, now=5))
    for message, action in {
        "still bidding": lambda: bidding.move(0, "red:S"),
        "bid: expected an integer": lambda: bidding.bid(0, 0, now=5),
        "player: expected an integer": lambda: bidding.bid(2, 4, now=5),
        "now: expected a time": lambda: bidding.bid(0, 4, now=4),
        "no new round": lambda: bidding.next_round(5),
        "player 0 is demonstrating": lambda: showing.move(1, "red:S"),
        "red:N is illegal": lambda: showing.move(0, "red:N"),
    }.items():
        with pytest.raises(RicochetError, match=message):
            action()


@pytest.mark.parametrize(
    "field, value",
    [
        ("players", 0),
        ("ending", "soon"),
        ("hourglass", float("nan")),
        ("patience", "5"),
        ("barriers", 1),
        ("must_turn", 1),
    ],
)
def test_bad_settings_are_named(field, value):
    with pytest.raises(RicochetError, match=field):
        Settings(**{field: value})


@pytest.mark.parametrize("variant", ["classic", "silver", "barriers", "full", "mini"])
def test_random_matches_conserve_chips_and_restore_robots(variant):
    seen = Counter()
    for seed in range(6):
        rng = random.Random(seed)
        settings = Settings(rng.randint(1, 5), rng.choice(["first_to", "all_chips"]), seed % 2 == 0)
        settings = replace(settings, barriers=rng.choice(["deflect", "stop"]), max_idle_rounds=4)
        table = Table.start(deal(seed, variant), settings, seed)
        chips, round_start = all_chips(table), table.puzzle
        assert (table.puzzle.rules.barriers, table.puzzle.rules.must_turn) == (
            settings.barriers,
            seed % 2 == 0,
        )
        while table.phase != Phase.GAME_OVER:
            before = table
            try:
                table = random_action(table, rng)
            except IllegalMoveError:
                seen["refusals"] += 1
            assert all_chips(table) == chips
            if table.round > before.round:
                assert table.puzzle.cells == before.puzzle.cells
                round_start = table.puzzle
            elif table.failures > before.failures:
                seen["failures after moves"] += before.puzzle != round_start
                assert table.puzzle == round_start
        seen["chips"] += sum(table.scores)
    assert len(seen) == 3 and min(seen.values()) > 0


def random_action(table, rng):
    if table.phase == Phase.ROUND_OVER:
        return table.next_round(table.now)
    if table.phase == Phase.BIDDING:
        if rng.random() < 0.4:
            return table.at(table.now + rng.uniform(0, 100))
        return table.bid(rng.randrange(table.settings.players), rng.randint(1, 12), table.now)
    if not table.shown and rng.random() < 0.3:
        plan = shortest_plan(table.puzzle) or ()
        return show(table, plan[: table.moves_left])
    if rng.random() < 0.1:
        return table.give_up(table.demonstrator)
    return table.move(table.demonstrator, rng.choice(table.puzzle.actions))
