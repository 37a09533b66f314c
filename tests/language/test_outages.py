import json
import re
import sys
import tempfile
import time
from pathlib import Path

import pytest

from ricochet_agents import LanguageAgent, evaluate, load_episodes, run_track
from ricochet_env import RicochetError, solve
from ricochet_env.cli import main
from ricochet_env.datasets import load_suite
from ricochet_env.language import prompt

SAMPLE = Path(__file__).parents[1] / "data" / "replies-v1.jsonl"


@pytest.fixture(autouse=True)
def waits(monkeypatch, tmp_path):
    waited = []
    monkeypatch.setattr(time, "sleep", waited.append)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    return waited


class Server:
    """A perfect model, whose calls fail by their numbers."""

    def __init__(self, failing=(), error=TimeoutError):
        plans = {prompt(puzzle): solve(puzzle).moves for puzzle in load_suite("mini")[:10]}
        self.key = {asked: f"Hm… <answer>{', '.join(map(str, plan))}" for asked, plan in plans.items()}
        self.failing, self.error, self.calls, self.paid = failing, error, 0, 0

    def __call__(self, asked):
        self.calls += 1
        if self.calls in self.failing:
            raise self.error("429")
        self.paid += 1
        return self.key.get(asked)

    def lazily(self, prompts):
        return map(self, prompts)

    def with_exceptions(self, prompts):
        replies = []
        for asked in prompts:
            try:
                replies.append(self(asked))
            except TimeoutError as error:
                replies.append(error)
        return replies


def play(agent, **options):
    return evaluate({"model": agent}, "mini", count=10, **options)


@pytest.mark.parametrize("way", ["__call__", "lazily", "with_exceptions"])
def test_a_failed_call_is_repeated_and_counted_apart(way, tmp_path):
    server = Server(failing={3, 7})
    result = play(LanguageAgent(getattr(server, way), batch_size=None if way == "__call__" else 4))
    found = result["model"]
    assert (found["optimal"]["value"], found["errors"], server.paid) == (1, 0, 10)
    assert found["failed_calls"] >= 2 and "failed call" in str(result)
    assert not list(tmp_path.iterdir())
    result.save_episodes(tmp_path / "episodes.jsonl")
    assert [line["reply"] for line in load_episodes(tmp_path / "episodes.jsonl")] == [*server.key.values()]


def test_an_outage_stops_after_longer_and_longer_waits(waits):
    with pytest.raises(ConnectionError, match="TimeoutError: 429"):
        play(LanguageAgent(Server(failing=range(100))))
    assert waits == [0, 1, 2, 4, 8, 16]


def test_any_agents_lost_connection_stops_the_evaluation():
    with pytest.raises(ConnectionError):
        play(lambda puzzle: Server(failing={1}, error=ConnectionResetError)(puzzle))


@pytest.mark.parametrize("replies", [["one"], "text", None, [{"content": "text"}] * 5])
def test_a_function_that_gives_no_replies_is_not_scored_or_asked_again(replies):
    calls = []
    with pytest.raises(RicochetError, match="ask: "):
        play(LanguageAgent(lambda prompts: calls.append(prompts) or replies, batch_size=5))
    assert len(calls) == 1


@pytest.mark.parametrize("error, raised", [(OSError, ConnectionError), (KeyboardInterrupt,) * 2])
def test_an_interrupted_evaluation_goes_on_from_the_file_that_it_names(error, raised, caplog):
    server = Server(failing={7}, error=error)
    agent = LanguageAgent(server.lazily, batch_size=4, retries=0)
    with pytest.raises(raised):
        play(agent)
    path = re.search(r"--replies (.*)", caplog.text)[1]
    assert play(agent, replies=path)["model"]["optimal"]["value"] == 1 and server.paid == 10


def test_a_reply_serves_only_its_own_agent_and_prompt(tmp_path):
    server, puzzles, path = Server(), load_suite("mini")[:1] * 2, tmp_path / "replies.jsonl"
    agent = LanguageAgent(server)
    for agents, paid in [
        ({"a": [agent, agent]}, 4),
        ({"a": [agent, agent]}, 4),
        ({"a": [LanguageAgent(server, "grid")]}, 6),
        ({"a": [LanguageAgent(server, name="other")]}, 8),
    ]:
        evaluate(agents, puzzles, replies=path, regret_effort=0)
        assert server.paid == paid


def test_a_track_goes_on(tmp_path):
    server = Server(failing={50})
    agent, path = LanguageAgent(server, retries=0), tmp_path / "replies.jsonl"
    with pytest.raises(ConnectionError):
        run_track("open", agent, suites=["hard"], replies=path)
    result = run_track("open", agent, suites=["hard"], replies=path)
    assert server.paid == len(result["suites"]["hard-v1"]["plans"])


def test_the_command_goes_on(tmp_path, monkeypatch, capsys):
    server = Server(failing=range(5, 12))
    monkeypatch.setattr(sys.modules[__name__], "AGENT", LanguageAgent(server), raising=False)
    words = ["evaluate", f"{__name__}:AGENT", "--puzzles", "mini", "--count", "10", "--json"]
    words += ["--replies", str(tmp_path / "replies.jsonl")]
    assert main(words) == 2 and "no reply" in capsys.readouterr().err
    assert main(words) == 0 and server.paid == 10
    assert json.loads(capsys.readouterr().out)["agents"][0]["optimal"]["value"] == 1


@pytest.mark.parametrize(
    "change, paid",
    [
        (lambda text: text, 0),
        (lambda text: b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n\r\n"), 0),
        (lambda text: text.rstrip(), 0),
        (lambda text: text[:-30], 1),
        (lambda text: text[:5], 10),
    ],
)
def test_a_stored_file_opens_even_if_it_was_cut_short(change, paid, tmp_path):
    server, path = Server(), tmp_path / "replies.jsonl"
    path.write_bytes(change(SAMPLE.read_bytes()))
    for _ in range(2):
        assert play(LanguageAgent(server), replies=path)["model"]["optimal"]["value"] == 1
    assert server.paid == paid


@pytest.mark.parametrize("text", ["my notes", '{"format": "ricochet-reply", "format_version": 1}'])
def test_another_file_is_refused_and_left_alone(text, tmp_path):
    server, path = Server(), tmp_path / "notes"
    path.write_text(text)
    with pytest.raises(RicochetError, match="notes:1"):
        play(LanguageAgent(server), replies=path)
    assert path.read_text() == text and not server.calls
