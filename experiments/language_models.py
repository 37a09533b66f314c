"""Runs the manual's examples for TRL and reasoning-gym with a small real model, and reasoning-gym's tools.

It needs trl and reasoning-gym, and downloads the model from Hugging Face: `make test-language` sets that up.
"""

import contextlib
import itertools
import re
import shlex
import tempfile
from importlib.metadata import version
from typing import Any

import reasoning_gym
import torch
from reasoning_gym.coaching import ScoreBoard
from reasoning_gym.composite import DatasetSpec
from reasoning_gym.dataset import ReseedingDataset
from reasoning_gym.factory import create_curriculum
from reporting import DOCS
from transformers import AutoTokenizer
from trl import GRPOTrainer
from trl.chat_template_utils import qwen2_5_chat_template

from ricochet_env.cli import main as ricochet
from ricochet_env.language import MoveTool
from ricochet_env.language.reasoning_gym import NAME

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
PAGE = (DOCS / "language.md").read_text(encoding="utf-8")


def blocks(kind: str) -> list[str]:
    return re.findall(rf"^```{kind}\n(.*?)^```", PAGE, re.DOTALL | re.MULTILINE)


def require(holds: object, what: str) -> None:
    if not holds:
        raise SystemExit(f"failed: {what}")


def check_reasoning_gym() -> None:
    create = reasoning_gym.create_dataset
    first, second = ({each["question"] for each in create(NAME, size=30, seed=seed)} for seed in (0, 1))
    require(not first & second, "nearby seeds share no item")
    endless = itertools.islice(ReseedingDataset(create(NAME, size=3, seed=0), chunk_size=5), 12)
    require(len({each["question"] for each in endless}) == 12, "reseeding gives new items")

    mix, board = create("composite", size=20, seed=0, datasets=[DatasetSpec(NAME, 1, {})]), ScoreBoard()
    curriculum = create_curriculum(NAME)
    for level in range(4):
        curriculum.set_global_level(level)
        config = curriculum.generate_configuration({"seed": 0, "size": 20})
        mix.update_dataset_config(NAME, vars(config))
        for entry in mix:
            require(config.min_length <= entry["metadata"]["length"] <= config.max_length, "the level holds")
            board.add_score(NAME, mix.score_answer(entry["answer"], entry), entry["metadata"])
    require(list(board.aggregate()[NAME].scores.values()) == [[1] * 20] * 4, "scores are grouped by level")

    data = create(NAME, size=12, seed=0, min_length=3)
    backwards = [(", ".join(entry["answer"].split(", ")[::-1]), entry) for entry in data]
    paid = list(itertools.starmap(data.score_answer_cascade, backwards))
    require(
        0 in paid and paid == list(itertools.starmap(data.score_answer, backwards)), "the cascade is exact"
    )


def train_with_the_tool(names: dict[str, Any]) -> dict[str, float]:
    """This model knows no tools, so it gets a chat template that has them, and calls to imitate."""
    tokenizer = AutoTokenizer.from_pretrained(MODEL, chat_template=qwen2_5_chat_template)
    shown = []
    for moves in ("red:N", "green:E", "red:W"):
        call = {"type": "function", "function": {"name": "move", "arguments": {"moves": moves}}}
        shown += [
            {"role": "user", "content": "Play by calling the tool move."},
            {"role": "assistant", "content": "", "tool_calls": [call]},
        ]
    data = names["games"].map(lambda row: {"prompt": shown + row["prompt"]})
    config = names["GRPOConfig"](
        "tool",
        max_steps=1,
        num_generations=4,
        per_device_train_batch_size=4,
        max_completion_length=100,
        max_tool_calling_iterations=2,
        temperature=0.5,
        use_cpu=True,
        bf16=False,
        gradient_checkpointing=False,
        logging_steps=1,
    )
    trainer = GRPOTrainer(
        MODEL, args=config, train_dataset=data, processing_class=tokenizer, environment_factory=MoveTool
    )
    trainer.train()
    return dict(trainer.state.log_history[0])


def main() -> None:
    torch.manual_seed(0)
    check_reasoning_gym()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        require(ricochet(shlex.split(blocks("sh")[0])[1:]) == 0, "the manual's command")
        names: dict[str, Any] = {}
        for example in blocks("py"):
            exec(example.split("\n# With a model that calls tools:")[0], names)
        require(names["trainer"].state.global_step == names["config"].max_steps, "GRPO takes its steps")
        logged = train_with_the_tool(names)
    calls = logged["tools/call_frequency"]
    require(calls and not logged["tools/failure_frequency"], "the model calls the tool")
    print(f"It works with TRL {version('trl')} and reasoning-gym {version('reasoning-gym')}.")


if __name__ == "__main__":
    main()
