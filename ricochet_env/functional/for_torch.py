"""The array environment for torch, as a Gymnasium vector environment."""

from functools import cached_property
from typing import Any

import torch
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode, VectorEnv
from gymnasium.vector.utils import batch_space

from ricochet_env.envs.vector import read_mode
from ricochet_env.functional.game import Game, State
from ricochet_env.functional.opening import open_pool
from ricochet_env.puzzles.ranges import LONGEST
from ricochet_env.rules import RicochetError, checks
from ricochet_env.rules.errors import brief


class TorchVectorEnv(VectorEnv):
    """It takes and gives tensors on `device`. A step copies nothing to the host."""

    def __init__(
        self, puzzles: Any, num_envs: int, device: Any, autoreset_mode: Any, keywords: dict[str, Any]
    ) -> None:
        self.num_envs = checks.integer("num_envs", num_envs, 1, LONGEST)
        self.metadata = {"render_modes": [], "autoreset_mode": read_mode(autoreset_mode)}
        try:
            self._ended = torch.zeros(self.num_envs, dtype=torch.bool, device=device)
        except (RuntimeError, AssertionError, TypeError) as error:
            raise RicochetError(f"device: cannot use {brief(device)}: {error}") from None
        self.device = self._ended.device
        tables, self._layout, self.levels = open_pool(puzzles, keywords)
        self._tables = tables.map(lambda array: torch.from_numpy(array).to(self.device))
        self.single_observation_space, self.single_action_space = self._layout.spaces()
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self.state: State | None = None

    @cached_property
    def observation_space(self) -> Any:  # type: ignore[override]
        """Made only when asked for, as it holds its bounds for each environment."""
        return batch_space(self.single_observation_space, self.num_envs)

    @property
    def _game(self) -> Game:
        return Game(torch, self._tables, self._layout)

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[torch.Tensor, dict[str, Any]]:
        """One seed is for the whole batch. Options: `reset_mask`, and a `level` for all or for each."""
        chosen = checks.fields("options", options or {}, (), ("level", "reset_mask"))
        super().reset(seed=None if seed is None else checks.integer("seed", seed, 0))
        if seed is not None or self.state is None:
            lots = self.np_random.integers(2**32, size=(2, self.num_envs, 1 + self._layout.robots))
            self._tickets, self._strides = torch.from_numpy(lots | [[[0]], [[1]]]).to(self.device)
        state = self._draw() if chosen.get("level") is None else self._place(chosen["level"])
        mask = torch.ones_like(self._ended)
        if "reset_mask" in chosen:
            mask = self._read("options.reset_mask", chosen["reset_mask"], torch.bool)
            state = self._game.choose(mask, state, self._started())
        self.state, self._ended = state, self._ended & ~mask
        return self._game.observe(state), self._info(state, mask)

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        game, mode, finals = self._game, self.metadata["autoreset_mode"], {}
        state, reward, terminated, truncated = game.step(self._started(), self._read("actions", actions))
        if mode == AutoresetMode.NEXT_STEP:
            state, goes_on = game.choose(self._ended, self._draw(), state), ~self._ended
            reward, terminated, truncated = (
                torch.where(goes_on, reward, 0),
                terminated & goes_on,
                truncated & goes_on,
            )
        self._ended = ended = terminated | truncated
        if mode == AutoresetMode.SAME_STEP:
            finals = {"final_obs": game.observe(state), "final_info": self._info(state, ended)}
            finals |= {"_final_obs": ended.clone(), "_final_info": ended.clone()}
            state = game.choose(ended, self._draw(), state)
        self.state, infos = state, self._info(state, torch.ones_like(ended)) | finals
        return game.observe(state), reward, terminated, truncated, infos

    def q_values(self, observations: Any = None) -> torch.Tensor:
        """Q* for this reward and γ: of the current states, or on a sweep of any stored observations."""
        if observations is None:
            return self._game.q_values(self._started())
        given = torch.as_tensor(observations, device=self.device).detach()
        return self._game.q_values_of(given, lambda _: torch.compiler.is_compiling())

    def _started(self) -> State:
        if self.state is None:
            raise ResetNeeded("there is no episode yet: call reset() first")
        return self.state

    def _draw(self) -> State:
        """By a hash of counters, as a `torch.Generator` cannot be compiled."""
        self._tickets = lots = self._tickets + self._strides & 0xFFFFFFFF
        for _ in range(2):
            lots = (lots ^ lots >> 16) * 0x45D9F3B & 0xFFFFFFFF
        return self._game.draw(lots ^ lots >> 16)

    def _place(self, levels: Any) -> State:
        levels = self._read("options.level", [levels] * self.num_envs if isinstance(levels, int) else levels)
        for end in (levels.min(), levels.max()):
            checks.integer("options.level", int(end), 0, len(self.levels) - 1)
        return self._game.start(levels.to(torch.int32, copy=True))

    def _read(self, field: str, values: Any, dtype: torch.dtype | None = None) -> torch.Tensor:
        """One boolean, or by default one integer, for each environment."""
        expected = f"{field}: expected {self.num_envs} {'booleans' if dtype else 'integers'}"
        try:
            tensor = torch.as_tensor(values, device=self.device)
        except (TypeError, ValueError, RuntimeError):
            raise RicochetError(f"{expected}, got {brief(values)}") from None
        if (
            tensor.shape != (self.num_envs,)
            or tensor.is_floating_point()
            or (tensor.dtype == torch.bool) != bool(dtype)
        ):
            raise RicochetError(f"{expected}, got shape {tuple(tensor.shape)} and dtype {tensor.dtype}")
        return tensor

    def _info(self, state: State, reported: torch.Tensor) -> dict[str, Any]:
        info = self._game.info(state.changed(level=state.level.clone()))
        return info | {f"_{name}": reported.clone() for name in info}
