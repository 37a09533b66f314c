import sys
from contextlib import contextmanager

import pytest

from ricochet_agents import evaluate, run_track, verify_result
from ricochet_agents.training import Run, self_taught
from ricochet_env import PuzzleGenerator, RicochetError, deal, sweep

BRIEF = {"steps": 600, "nodes": 12, "episodes": 12, "val_puzzles": 10, "network": "resnet:blocks=1,width=8"}


@contextmanager
def oracles_called():
    """The functions of the solver and of sweeps that Python enters while a run trains, but for validation."""
    called, keep = set(), Run.keep

    def note(frame, event, argument):
        if event == "call" and frame.f_globals.get("__name__", "").startswith(
            ("ricochet_env.solver", "ricochet_env.sweeps")
        ):
            called.add(frame.f_code.co_name)

    def watching(self, **things):
        keep(self, **things)
        sys.setprofile(note)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Run, "keep", watching)
        try:
            yield called
        finally:
            sys.setprofile(None)


@pytest.mark.parametrize(
    "source",
    [
        {"variant": "mini"},
        {"puzzles": "generate:size=6,robots=3,walls=random,barrier_count=1,must_turn=true"},
        {"puzzles": lambda random: deal(int(random.integers(999)), "mini", split="train")},
        {"puzzles": "long-train", "val_puzzles": 2},
    ],
)
def test_it_trains_without_the_solver(source, tmp_path):
    with oracles_called() as called:
        finished = self_taught.train(self_taught.Settings(**BRIEF | source), tmp_path)
    assert finished.step == 600 and not called


def test_it_only_draws_its_starts_from_a_sweeps_board(tmp_path):
    swept = sweep(deal(0, "mini", split="train"))
    with oracles_called() as called:
        self_taught.train(self_taught.Settings(**BRIEF | {"network": "mlp"}), tmp_path, puzzles=swept)
    assert called == {"puzzle"}  # The property that says which board was swept.


def test_the_watch_would_notice_the_solver(tmp_path):
    from ricochet_agents.training import imitation

    with oracles_called() as called:
        imitation.train(imitation.Settings(variant="mini", steps=20, episodes=10, val_puzzles=2), tmp_path)
    assert "solve_batch" in called


def test_it_learns(tmp_path):
    source = PuzzleGenerator(size=6, robots=2)
    settings = self_taught.Settings(
        network="routes:rounds=1,width=16,action_width=16",
        steps=30_000,
        nodes=12,
        episodes=24,
        choice=1,
        val_puzzles=10,
    )
    self_taught.train(settings, tmp_path, puzzles=source)
    result = evaluate([tmp_path, "random"], source, split="val", count=200, regret_effort=0)
    assert result[str(tmp_path)]["optimal"]["value"] > 0.5 > 4 * result["random"]["optimal"]["value"]


def test_a_length_range_is_refused():
    with pytest.raises(RicochetError, match="max_length"):
        self_taught.Settings(max_length=4)


def test_the_search_track_takes_its_own_budgets_and_no_help_from_the_solver(tmp_path):
    result = run_track("search", "blind", suites=["hard"], nodes=100)
    assert (
        result["suites"]["hard-v1"]["nodes"] == 100 and not verify_result(result)["hard-v1"]["self_declared"]
    )
    for agent, options in ("heuristic", {}), ("heuristic", {"nodes": 500}), ("random", {"nodes": 100}):
        with pytest.raises(RicochetError, match="nodes of 100 or 1000"):
            run_track("search", agent, **options)
    with pytest.raises(RicochetError, match="allows no search"):
        run_track("imitation", "heuristic", nodes=100)
    with pytest.raises(RicochetError, match="starts are chosen"):
        self_taught.train(self_taught.Settings(**BRIEF, puzzles="long-train", track="search"), tmp_path)
