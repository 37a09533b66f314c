import copy
import pickle
from collections import Counter

import numpy as np
import pytest
from gymnasium.utils.env_checker import data_equivalence
from pettingzoo.test import api_test, render_test, seed_test

from ricochet_env import Board, Puzzle, RicochetError, table_env
from ricochet_env.table import STRENGTHS, Seat
from ricochet_env.table.summary import TABLE_FIELDS

CORNER = Puzzle(Board.build(3, 5), {"blue": (0, 0)}, ("blue", (2, 4)))
QUICK = {"hourglass": 3, "patience": 4}
EAST, SOUTH = 42, 43


def started(seed=0, **keywords):
    env = table_env(**keywords)
    env.reset(seed=seed)
    return env


def play_out(env, choose):
    returns = Counter()
    for agent in env.agent_iter(100_000):
        observation, reward, terminated, _, _ = env.last()
        assert env.observation_space(agent).contains(observation)
        returns[agent] += reward
        env.step(None if terminated else choose(agent))
    assert not env.agents
    return [returns[agent] for agent in env.possible_agents]


@pytest.mark.filterwarnings("ignore:Observation space for each agent probably")
@pytest.mark.parametrize(
    "keywords",
    [
        {},
        {"players": 1, "variant": "mini", "must_turn": False, **QUICK},
        {"players": 5, "variant": "full", "barriers": "stop", "observation": "features", **QUICK},
        {"players": 3, "puzzle": CORNER, "observation": "state", "reward": "win", **QUICK},
    ],
)
def test_pettingzoo_checks(keywords):
    api_test(table_env(**keywords), num_cycles=200)
    seed_test(lambda: table_env(**keywords), num_cycles=100)


def test_rendering():
    render_test(table_env)
    env = started(puzzle=CORNER, render_mode="ansi")
    env.step(7)
    env.step(0)
    assert "player_0: chips 0, bids 7 moves" in env.render()


def test_the_game_ends_if_nobody_ever_bids():
    env = started(reward="win", patience=20)
    assert play_out(env, lambda agent: 0) == [0.5, 0.5]
    assert env.unwrapped.table.now == 10 * 20


def test_the_game_ends_under_random_play():
    env = started(players=3, **QUICK)
    env.action_space("player_0").seed(0)
    returns = play_out(
        env, lambda agent: env.action_space("player_0").sample(env.observe(agent)["action_mask"])
    )
    assert tuple(returns) == env.unwrapped.table.scores


@pytest.mark.parametrize("reward", ["chips", "win"])
def test_bots_play_a_match_and_are_paid(reward):
    env = started(reward=reward, hourglass=5)
    seats = {"player_0": Seat(STRENGTHS["novice"], 0), "player_1": Seat(STRENGTHS["master"], 1)}
    returns = play_out(env, lambda agent: env.unwrapped.action_of(seats[agent]))
    assert returns == ([0, 1] if reward == "win" else [env.unwrapped.table.scores[0], 8])


def test_bids_of_one_tick_favour_no_seat():
    env, orders = table_env(3, puzzle=CORNER), Counter()
    for seed in range(1200):
        env.reset(seed=seed)
        for _ in range(3):
            env.step(2)
        orders[tuple(bid.player for bid in env.unwrapped.table.bids)] += 1
    assert len(orders) == 6
    assert sum((count - 200) ** 2 / 200 for count in orders.values()) < 20.5  # Chi-squared, p = 0.001.


def test_a_later_seat_learns_nothing_from_an_earlier_one_in_the_same_tick():
    env = started(players=3)
    first = env.last()
    env.step(5)
    assert data_equivalence(env.last(), first, exact=True)
    env.step(0)
    env.step(4)
    seen = env.observe("player_2")["observation"]
    assert seen["seats"].tolist() == [[0, 4, 1], [0, 5, 2], [0, 0, 0]]
    assert dict(zip(TABLE_FIELDS, seen["table"], strict=True)) == {
        "demonstrating": 0,
        "hourglass_running": 1,
        "ticks_left": 59,
        "moves_left": 0,
        "must_leave": 0,
        "chips_in_pile": 16,
        "idle_rounds": 0,
    }


def test_every_seat_may_bid_in_the_last_tick():
    for seat in (0, 1):
        env = started(puzzle=CORNER, hourglass=2)
        for action in (9, 9, *np.roll([2, 0], seat)):
            env.step(action)
        assert env.agent_selection == f"player_{seat}"
        env.step(EAST)
        env.step(SOUTH)
        assert env.rewards[f"player_{seat}"] == 1 and env.infos[f"player_{seat}"]["is_winner"]


def test_the_mask_holds_exactly_the_legal_actions_and_others_change_nothing():
    env = started(puzzle=CORNER, hourglass=2)
    for chosen in (6, 0, 0, 3, EAST, SOUTH):
        before = env.agent_selection, env.unwrapped.table, env.last()
        for action, legal in enumerate([*before[2][0]["action_mask"], 0]):
            if legal:
                copy.deepcopy(env).step(action)
                continue
            with pytest.raises(RicochetError, match=r"bid|illegal|action"):
                env.step(action)
            assert (env.agent_selection, env.unwrapped.table) == before[:2]
            assert data_equivalence(env.last(), before[2])
        env.step(chosen)
    assert env.unwrapped.table.scores == (0, 1)


def test_a_pickled_env_goes_on_alike():
    env = started(**QUICK)
    env.step(4)
    twin = pickle.loads(pickle.dumps(env))
    for each in (env, twin):
        each.step(4)
    assert twin.unwrapped.table == env.unwrapped.table and len(twin.unwrapped.table.bids) == 2


@pytest.mark.parametrize(
    "field, value",
    [
        ("players", "2"),
        ("variant", "x"),
        ("puzzle", 3),
        ("hourglass", 0.5),
        ("max_bid", 0),
        ("reward", "x"),
        ("render_mode", "x"),
    ],
)
def test_bad_keywords_are_named(field, value):
    with pytest.raises(RicochetError, match=field):
        table_env(**{field: value})
