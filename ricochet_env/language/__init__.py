"""Puzzles for language models: prompts, and replies scored by replay. See docs/language.md."""

from ricochet_env.language.datasets import prompt_row, trl_reward
from ricochet_env.language.prompts import FORMS as FORMS, picture, prompt
from ricochet_env.language.scoring import Score as Score, score
from ricochet_env.language.turns import MoveTool

__all__ = ["MoveTool", "picture", "prompt", "prompt_row", "score", "trl_reward"]
