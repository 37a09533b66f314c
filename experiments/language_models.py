"""Runs the manual's examples for TRL and reasoning-gym, and a small real model through `evaluate`.

It needs trl and reasoning-gym, and downloads the model from Hugging Face: `make test-language` sets that up.
"""

import contextlib
import re
import shlex
import tempfile
from importlib.metadata import version
from typing import Any

import torch
from reporting import DOCS, publish, table
from transformers import pipeline

from ricochet_agents import LanguageAgent, evaluate
from ricochet_env.cli import main as ricochet

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PUZZLES = 30
TASK = "generate:size=5,robots=2,split=test"
PAGE = (DOCS / "language.md").read_text(encoding="utf-8")


def blocks(kind: str) -> list[str]:
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def run_the_examples() -> list[float]:
    """The mean reward of each step of GRPO."""
    if ricochet(shlex.split(blocks("sh")[0])[1:]):
        raise SystemExit("the manual's command failed")
    names: dict[str, Any] = {}
    for example in blocks("py"):
        exec(example, names)
    entry, create = names["data"][0], names["reasoning_gym"].create_dataset
    questions = [{each["question"] for each in create("ricochet_robots", size=30, seed=n)} for n in (0, 1)]
    if questions[0] & questions[1] or names["data"].score_answer(f"{entry['answer']}?", entry):
        raise SystemExit("reasoning-gym: nearby seeds share items, or a wrong answer was paid")
    rewards = [line["reward"] for line in names["trainer"].state.log_history if "reward" in line]
    if not rewards or names["trainer"].state.global_step != names["config"].max_steps:
        raise SystemExit("GRPO did not take its steps")
    return rewards


def score_the_model() -> list[list[str]]:
    generate = pipeline("text-generation", MODEL)

    def ask(text: str, opening: str = "") -> str:
        chat = [
            {"role": "user", "content": text},
            *[{"role": "assistant", "content": opening}] * bool(opening),
        ]
        return str(generate(chat, max_new_tokens=40, do_sample=False)[0]["generated_text"][-1]["content"])

    agents = [
        LanguageAgent(ask, name="as it is"),
        LanguageAgent(lambda text: ask(text, "<answer>"), name="with `<answer>` begun for it"),
    ]
    result, rows = evaluate(agents, TASK, count=PUZZLES, max_length=3, progress=True), []
    for name, episodes in result.episodes.items():
        unread = sum("ReplyError" in (episode.error or "") for episode in episodes)
        solved, optimal = (round(PUZZLES * result[name][key]["value"]) for key in ("solved", "optimal"))
        rows.append([name, str(PUZZLES - unread), str(solved), str(optimal)])
        print(name, {episode.error for episode in episodes})
    return rows


def main() -> None:
    torch.manual_seed(0)
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        rewards = run_the_examples()
    publish(
        "language",
        table([f"`{MODEL}`", "Readable answers", "Solved", "Optimal"], score_the_model()),
        f"Of {PUZZLES} puzzles of up to 3 moves from `{TASK}`, with greedy replies of up to 40 tokens. The "
        f"mean reward in the three steps of GRPO was {sum(rewards) / len(rewards):.2f}. With TRL "
        f"{version('trl')} and reasoning-gym {version('reasoning-gym')}.",
    )


if __name__ == "__main__":
    main()
