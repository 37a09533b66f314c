"""The table game as a PettingZoo environment, with time in ticks."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from gymnasium import logger, spaces
from pettingzoo import AECEnv

from ricochet_env import render
from ricochet_env.observations import OBSERVATIONS, encode
from ricochet_env.observations.encoder import bounds
from ricochet_env.rules import Dealer, Puzzle, RicochetError, checks, pack
from ricochet_env.rules.errors import brief
from ricochet_env.table.game import IllegalActionError, Phase, Table
from ricochet_env.table.seats import Seat
from ricochet_env.table.settings import Settings
from ricochet_env.table.summary import seat_numbers, table_numbers, table_text

PASS = 0
REWARDS = ("chips", "win")

_HIGHEST_BID = 1000
_MOST_TICKS = 1_000_000


class TableEnv(AECEnv):
    """Action 0 waits or gives up, 1 to `max_bid` are bids, and the moves follow. See docs/table.md.

    In each tick every seat acts once. Its bid stays hidden until the tick ends, so going first or last
    makes no difference.
    """

    metadata: ClassVar[dict[str, Any]] = {
        "name": "ricochet_table_v0",
        "render_modes": ["ansi", "rgb_array", "human"],
        "render_fps": 4,
        "is_parallelizable": False,
    }

    table: Table
    """The match as it stands. Bids of the current tick are not in it yet."""

    def __init__(
        self,
        players: int = 2,
        *,
        variant: str = "classic",
        split: str | None = "train",
        puzzle: Puzzle | None = None,
        barriers: str | None = None,
        must_turn: bool = True,
        ending: str = "first_to",
        hourglass: int = 60,
        patience: int = 300,
        max_idle_rounds: int = 10,
        max_bid: int = 40,
        observation: str = "planes",
        reward: str = "chips",
        render_mode: str | None = None,
    ) -> None:
        hourglass = checks.integer("hourglass", hourglass, 1, _MOST_TICKS)
        patience = checks.integer("patience", patience, 1, _MOST_TICKS)
        self.settings = Settings(players, ending, must_turn, barriers, hourglass, patience, max_idle_rounds)
        self.max_bid = checks.integer("max_bid", max_bid, 1, _HIGHEST_BID)
        self._observation = checks.choice("observation", observation, OBSERVATIONS)
        self._reward = checks.choice("reward", reward, REWARDS)
        modes = self.metadata["render_modes"]
        self.render_mode = None if render_mode is None else checks.choice("render_mode", render_mode, modes)
        self._dealer, self._own_puzzle = Dealer(variant, split), puzzle
        self._rng = np.random.default_rng()
        self._sealed_bids: dict[int, int] = {}
        self._encoded: tuple[Puzzle, np.ndarray] | None = None

        sample = Table.start(self._start_puzzle(0), self.settings)
        self.possible_agents = [f"player_{seat}" for seat in range(self.settings.players)]
        self._action_count = 1 + self.max_bid + len(sample.puzzle.actions)
        self.action_spaces = {agent: spaces.Discrete(self._action_count) for agent in self.possible_agents}
        self.observation_spaces = {agent: self._new_space(sample) for agent in self.possible_agents}

    def observation_space(self, agent: str) -> spaces.Space:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> spaces.Space:
        return self.action_spaces[agent]

    def reset(self, seed: int | None = None, options: Mapping[str, Any] | None = None) -> None:
        if seed is not None:
            self._rng = np.random.default_rng(checks.integer("seed", seed, 0))
        match_seed = int(self._rng.integers(2**63))
        self.table = Table.start(self._start_puzzle(match_seed), self.settings, match_seed)
        self._sealed_bids = {}
        self.agents = list(self.possible_agents)
        self.agent_selection = self.agents[0]
        self.rewards = dict.fromkeys(self.agents, 0.0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0.0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self._write_infos()
        self._show_human()

    def step(self, action: int | None) -> None:
        """Act for the selected agent. An illegal action raises, and changes nothing."""
        agent, before = self.agent_selection, self.table
        if self.terminations[agent] or self.truncations[agent]:
            self._was_dead_step(action)
            return
        if isinstance(action, np.ndarray) and not action.shape:
            action = action.item()
        action = checks.integer("action", action, 0, self._action_count - 1)
        seat = self._seat_of(agent)
        following = self._bid(seat, action) if before.phase == Phase.BIDDING else self._show(seat, action)
        if self.table.phase == Phase.ROUND_OVER:
            self.table = self.table.next_round(self.table.now)
        demonstrator = self.table.demonstrator
        self.agent_selection = self.possible_agents[following if demonstrator is None else demonstrator]
        self._cumulative_rewards[agent] = 0.0
        self._pay(before)
        if self.table.phase == Phase.GAME_OVER:
            self.terminations = dict.fromkeys(self.agents, True)
        self._write_infos()
        if (before.puzzle, before.bids, before.phase) != (
            self.table.puzzle,
            self.table.bids,
            self.table.phase,
        ):
            self._show_human()

    def observe(self, agent: str) -> dict[str, Any]:
        table, seat = self.table, self._seat_of(agent)
        if self._encoded is None or self._encoded[0] is not table.puzzle:
            self._encoded = table.puzzle, encode(pack([table.puzzle]), self._observation)[0]
        seen = {"board": self._encoded[1].copy(), "seats": seat_numbers(table, seat)}
        return {"action_mask": self._mask(seat), "observation": seen | {"table": table_numbers(table)}}

    def action_of(self, seat: Seat) -> int:
        """What a computer player in a seat would do now."""
        if self.table.phase == Phase.BIDDING:
            bid = seat.bid(self.table)
            return bid if bid and bid <= self.max_bid else PASS
        move = seat.move(self.table) if seat.number == self.table.demonstrator else None
        return 1 + self.max_bid + self.table.puzzle.actions.index(move) if move else PASS

    def render(self) -> np.ndarray | str | None:
        if self.render_mode == "ansi":
            return table_text(self.table, self.possible_agents)
        if self.render_mode == "rgb_array":
            return render.to_pixels(self.table.puzzle)
        if self.render_mode is None:
            logger.warn("render() needs a render_mode, such as table_env(render_mode='ansi')")
        self._show_human()
        return None

    def close(self) -> None:
        """There is nothing to release."""

    def _bid(self, seat: int, action: int) -> int:
        """Seal a bid, end the tick after the last seat, and return the next seat."""
        table = self.table
        if action > self.max_bid:
            raise IllegalActionError(f"action {action} is a move, but the players are still bidding")
        if action != PASS:
            table.bid(seat, action, table.now)  # Only to have an illegal bid refused now.
            self._sealed_bids[seat] = action
        if seat + 1 < self.settings.players:
            return seat + 1
        self.table = table.bid_together(self._sealed_bids, table.now).at(table.now + 1)
        self._sealed_bids = {}
        return 0

    def _show(self, seat: int, action: int) -> int:
        """Play a demonstration's move, and return the seat that opens the next round."""
        if PASS < action <= self.max_bid:
            raise IllegalActionError(f"action {action} is a bid, but bidding is closed")
        table = self.table
        self.table = table.give_up(seat) if action == PASS else table.move(seat, action - self.max_bid - 1)
        return 0

    def _pay(self, before: Table) -> None:
        table, winners = self.table, self.table.winners
        for agent in self.agents:
            seat = self._seat_of(agent)
            if self._reward == "chips":
                self.rewards[agent] = float(len(table.won[seat]) - len(before.won[seat]))
            else:
                self.rewards[agent] = 1 / len(winners) if seat in winners else 0.0
        self._accumulate_rewards()

    def _mask(self, seat: int) -> np.ndarray:
        table, mask = self.table, np.zeros(self._action_count, np.int8)
        mask[PASS] = 1
        if table.phase == Phase.BIDDING:
            mask[: table.bid_of(seat) or self.max_bid + 1] = 1
        elif seat == table.demonstrator:
            legal = table.puzzle.legal_moves()
            mask[self.max_bid + 1 :] = [move in legal for move in table.puzzle.actions]
        return mask

    def _write_infos(self) -> None:
        table = self.table
        scores, winners = table.scores, table.winners
        self.infos = {
            agent: {"round": table.round, "chips": scores[seat], "is_winner": seat in winners}
            for seat, agent in enumerate(self.possible_agents)
        }

    def _show_human(self) -> None:
        if self.render_mode == "human":
            print(table_text(self.table, self.possible_agents))

    def _seat_of(self, agent: str) -> int:
        if agent not in self.action_spaces:
            raise RicochetError(f"agent: expected one of {brief(self.possible_agents)}, got {brief(agent)}")
        return self.possible_agents.index(agent)

    def _start_puzzle(self, seed: int) -> Puzzle:
        if self._own_puzzle is not None:
            return self._own_puzzle
        return self._dealer.unpack(self._dealer.batch(seed, 1).states)[0]

    def _new_space(self, sample: Table) -> spaces.Dict:
        settings, board, chips = self.settings, sample.puzzle.board, len(sample.pile) + 1
        low, high = bounds(self._observation, board.rows, board.cols)
        longest = max(settings.hourglass, settings.patience)
        table_high = np.array([1, 1, longest, self.max_bid, 1, chips, settings.max_idle_rounds], np.float32)
        seats_high = np.array([[chips, self.max_bid, settings.players]] * settings.players, np.float32)
        seen = spaces.Dict(
            board=spaces.Box(low, high, dtype=high.dtype.type),
            seats=spaces.Box(0, seats_high),
            table=spaces.Box(0, table_high),
        )
        return spaces.Dict(action_mask=spaces.Box(0, 1, (self._action_count,), np.int8), observation=seen)
