import copy
import itertools
import json
import math
import pickle
import random
import signal
import subprocess
import sys
from collections import Counter, defaultdict

import gymnasium as gym
import naive
import numpy as np
import pytest
from env_helpers import CLASSIC, assert_same, rollout

from ricochet_env import Board, Puzzle, RicochetError, deal, load, solve, solve_many, sweep
from ricochet_env.cli import main
from ricochet_env.formats import iter_puzzles
from ricochet_env.rules import ROBOTS, Batch, Rules, Wall, pack
from ricochet_env.solver import solve_batch

RECORD = "7650+42+E2302B12+C9"
MOST_CELLS = {1: 256, 2: 48, 3: 16, 4: 10}


def small_puzzle(seed):
    rng = random.Random(seed)
    robots = 1 + seed % 4
    sizes = [(r, c) for r in range(2, 17) for c in range(2, 17) if robots < r * c <= MOST_CELLS[robots]]
    rows, cols = rng.choice(sizes)
    cells, density = list(np.ndindex(rows, cols)), rng.uniform(0, 0.7)
    walls = [Wall(*cell, rng.choice("NESW")) for cell in cells if rng.random() < density]
    walls += [Wall(*rng.choice(cells), "NESW") for _ in range(rng.choice([0, 0, 1, 2]))]
    names = rng.sample(ROBOTS, robots)
    goal = "any" if seed % 3 == 0 else rng.choice(names), rng.choice(cells)
    return Puzzle(
        Board.build(rows, cols, walls), dict(zip(names, rng.sample(cells, robots), strict=True)), goal
    )


def brute_force(puzzle):
    """Each placing of the robots, with its length or None, by the naive rules."""
    game = naive.Game(puzzle.to_dict())
    placings = itertools.permutations(sorted(game.cells), len(game.names))
    states = [tuple((cell, frozenset()) for cell in cells) for cells in placings]
    parents = defaultdict(list)
    for state in states:
        for _, _, child in game.successors(state):
            parents[child].append(state)
    queue = [state for state in states if game.is_won(state)]
    lengths = dict.fromkeys(queue, 0)
    for state in queue:
        for parent in parents[state]:
            if parent not in lengths:
                lengths[parent] = lengths[state] + 1
                queue.append(parent)
    return {tuple(cell for cell, _ in state): lengths.get(state) for state in states}


def identity(puzzle):
    """What is left of a position when the robots that could swap places count as a set."""
    return puzzle.robots.get(puzzle.goal.robot), frozenset(puzzle.robots.values())


@pytest.mark.parametrize("seed", range(36))
def test_every_position_of_a_small_board_equals_brute_force(seed):
    puzzle = small_puzzle(seed)
    board, swept, expected = puzzle.board, sweep(puzzle), brute_force(puzzle)
    positions = [puzzle.replace(robots=dict(zip(puzzle.robots, cells, strict=True))) for cells in expected]
    assert swept.lengths(positions).tolist() == [-1 if n is None else n for n in expected.values()]

    by_length = defaultdict(set)
    for position, length in zip(positions, expected.values(), strict=True):
        if not any(map(board.is_closed, position.robots.values())):
            by_length[length].add(identity(position))
    assert swept.unsolvable == len(by_length.pop(None, ()))
    assert swept.counts == [len(by_length[length]) for length in range(len(by_length))]
    assert swept.longest == max(by_length, default=None)
    for length, count in enumerate(swept.counts):
        assert Counter(map(identity, swept.sample(length, 2 * count, seed))) == dict.fromkeys(
            by_length[length], 2
        )

    batch = pack(positions[::37])
    assert swept.first_moves(batch).tolist() == solve_batch(batch, first_moves=True).first_moves.tolist()


@pytest.fixture(scope="module")
def record():
    return sweep(load(RECORD)[0])


def test_a_real_board(record):
    assert record.positions == sum(record.counts) == 656_239_500 and record.unsolvable == 0
    assert record.counts[24:] == [212, 2] and record.length(record.puzzle) == 25
    for length in range(26):
        samples = record.sample(length, 2 if length < 16 else 1)
        assert [puzzle.metadata["length"] for puzzle in samples] == record.lengths(samples).tolist()
        plan = record.plan(samples[0])
        assert len(plan) == length and samples[0].play_all(plan).solved
        if length < 20:  # The solver takes seconds for each of the rest.
            assert {solution.length for solution in solve_many(samples)} == {length}
    assert record.sample(20, 3, seed=1) == record.sample(20, 5, seed=1)[:3] != record.sample(20, 3, seed=2)


def winding_corridor():
    """One corridor through all 256 cells, along Hilbert's curve, with the goal at its end."""
    path = [(0, 0)]
    for side in (1, 2, 4, 8):
        path = [
            *((col, row) for row, col in path),
            *((row + side, col) for row, col in path),
            *((row + side, col + side) for row, col in path),
            *((side - 1 - col, 2 * side - 1 - row) for row, col in path),
        ]
    doors = {frozenset(pair) for pair in itertools.pairwise(path)}
    walls = [
        Wall(*cell, side) for cell in path for side in "ES" if {cell, naive.ahead(cell, side)} not in doors
    ]
    return Puzzle(Board.build(16, 16, walls), {"red": path[1], "green": path[0]}, ("red", path[-1]))


def test_a_maze_has_lengths_past_128_and_unsolvable_positions():
    swept = sweep(winding_corridor())
    assert (
        swept.longest > 128 and swept.unsolvable == swept.positions // 2
    )  # The helper is in the way, or not.
    samples = [swept.sample(length)[0] for length in (*range(0, swept.longest, 9), swept.longest)]
    assert [solution.length for solution in solve_many(samples)] == [p.metadata["length"] for p in samples]
    rng = random.Random(0)
    for _ in range(20):
        cells = rng.sample(list(np.ndindex(16, 16)), 2)
        position = swept.puzzle.replace(robots=dict(zip(ROBOTS, cells, strict=False)))
        assert swept.length(position) == solve(position).length


def test_samples_are_even_over_positions_and_colours():
    puzzle = Puzzle(Board.build(3, 3), {"red": (0, 0), "blue": (0, 1), "silver": (0, 2)}, ("blue", (1, 1)))
    for goal in ("blue", "any"):
        swept = sweep(puzzle.replace(goal=(goal, (1, 1))))
        seen = Counter(swept.sample(2, seed=seed)[0] for seed in range(3000))
        kinds = swept.counts[2] * math.factorial(3 if goal == "any" else 2)
        chi_squared = sum((count - 3000 / kinds) ** 2 for count in seen.values()) * kinds / 3000
        assert len(seen) == kinds and chi_squared < kinds + 4 * math.sqrt(2 * kinds)


@pytest.mark.parametrize(
    ("puzzle", "reason"),
    [
        (deal(0, "silver"), "five robots"),
        (deal(0, "barriers"), "barriers"),
        (deal(0, must_turn=True), "must_turn"),
        (Puzzle(Board.build(4, 17), {"red": (0, 0)}, ("red", (1, 1))), "4×17"),
        ("classic", "expected a Puzzle"),
    ],
)
def test_what_cannot_be_swept_is_refused(puzzle, reason):
    with pytest.raises(RicochetError, match=reason):
        sweep(puzzle)


def test_other_positions_and_lengths_are_refused():
    puzzle = deal(0, "mini")
    swept = sweep(puzzle)
    for other in (
        deal(1, "mini"),
        puzzle.replace(goal=(puzzle.goal.robot, (0, 0))),
        puzzle.replace(goal=("any", puzzle.goal.cell)),
        puzzle.replace(rules=Rules(must_turn=True)),
        puzzle.replace(robots={puzzle.goal.robot: (0, 0)}),
    ):
        with pytest.raises(RicochetError, match="puzzle 1 is not a position of this sweep"):
            swept.lengths([puzzle, other])
    with pytest.raises(RicochetError, match="not a row of the grids"):
        swept.lengths(Batch(pack([puzzle]).grids, pack([puzzle, deal(1, "mini")]).states))
    with pytest.raises(RicochetError, match=f"the longest needs {swept.longest}"):
        swept.sample(swept.longest + 1)
    with pytest.raises(RicochetError, match=r"^min_length"):
        gym.make(CLASSIC, puzzles=swept, min_length=swept.longest + 1)
    with pytest.raises(RicochetError, match=r"^must_turn"):
        gym.make(CLASSIC, puzzles=swept, must_turn=True)


def test_an_environment_on_a_sweep_never_searches(record, monkeypatch):
    monkeypatch.setattr(
        "ricochet_env.solver.searcher.Searcher.join_in", lambda *_: pytest.fail("it searched")
    )
    envs = gym.make_vec(CLASSIC, 64, puzzles=record, min_length=20, reward="shaped", labels="step", gamma=1)
    before, rng = envs.reset(seed=0)[1]["distance"], np.random.default_rng(0)
    assert before.min() == 20 and len(set(envs.puzzles)) > 60
    for _ in range(5):
        _, rewards, _, _, info = envs.step(rng.integers(16, size=64))
        assert info["distance"].tolist() == record.lengths(envs.puzzles).tolist()
        assert rewards.tolist() == (before - info["distance"] - 1).tolist()
        before = info["distance"]
    envs.call("set_length_range", 25, 25)
    assert envs.reset()[1]["optimal_length"].tolist() == [25] * 64


def test_an_environment_on_a_sweep_agrees_with_search_and_can_be_copied():
    keywords = {"reward": "shaped", "labels": "step", "max_episode_steps": 6}
    env, searching = (
        gym.make(CLASSIC, puzzles=sweep(deal(0, "mini")), **keywords),
        gym.make(CLASSIC, variant="mini", **keywords),
    )
    for seed in range(6):
        first = env.reset(seed=seed, options={"puzzle": deal(1, "mini")} if seed == 3 else None)
        assert_same(first, searching.reset(options={"puzzle": env.unwrapped.puzzle}))
        for action in range(5):
            assert_same(env.step(action), searching.step(action))
    twins = copy.deepcopy(env), pickle.loads(pickle.dumps(env))
    expected = rollout(env, None, 20)
    for twin in twins:
        assert_same(rollout(twin, None, 20), expected)


def test_the_command(tmp_path, capsys):
    puzzle = deal(0, "mini")
    swept, file = sweep(puzzle), tmp_path / "p.json"
    file.write_text(json.dumps(puzzle.to_dict()))
    assert (
        main(["sweep", str(file), "--lengths", "2,4..5", "-n", "3", "--out", str(tmp_path / "s.jsonl")]) == 0
    )
    assert f"    3 {swept.counts[3]:>12,} #" in capsys.readouterr().out
    assert [solve(each).length for each in iter_puzzles(tmp_path / "s.jsonl")] == [2] * 3 + [4] * 3 + [5] * 3
    assert main(["sweep", str(file), "--json"]) == 0
    report = json.loads(capsys.readouterr().out)
    assert (
        report["counts"] == swept.counts
        and solve(Puzzle.from_dict(report["hardest"])).length == swept.longest
    )
    for flags in (["--lengths", "99"], ["--lengths", "x"], ["--lengths", "2", "--out", str(file)], ["mini"]):
        assert main(["sweep", str(file), *flags]) == 2
    assert load(file) == [puzzle]


@pytest.mark.skipif(sys.platform == "win32", reason="sends SIGINT")
def test_the_bar_moves_and_ctrl_c_stops_a_sweep():
    code = f"from ricochet_env import *; sweep(load({RECORD!r})[0], progress=True); print('finished')"
    with subprocess.Popen(
        [sys.executable, "-c", code], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as process:
        next(line for line in process.stderr if line.startswith("sweeping") and " 0%" not in line)
        process.send_signal(signal.SIGINT)
        assert "KeyboardInterrupt" in process.stderr.read() and not process.stdout.read()
