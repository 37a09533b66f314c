"""The shortest-path layer in plain torch, for devices without a kernel. The tests hold the kernels to it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional
from torch.utils.checkpoint import checkpoint

from ricochet_agents.network.channels import CHANNELS
from ricochet_agents.network.routes.lanes import NOWHERE, Scene
from ricochet_agents.network.routes.layer import BONUSES, FAR, UNIT
from ricochet_agents.network.routes.paths import NEVER

_MOVES_PER_CHECK = 8  # Asking whether the costs have settled is the only time that the host waits.


class PlainLayer(NamedTuple):
    """The layer for one scene. Each tensor begins with (puzzles, robots)."""

    cell: Tensor
    """(entries, CHANNELS), as in `Lanes`."""
    ahead: Tensor
    stands: Tensor
    """bool (cells + 2, 1): where the robot is."""
    finishes: Tensor
    bonus: Tensor
    """(cells + 2, CHANNELS): what a finisher gains by ending on the goal."""
    longest_lane: int

    @staticmethod
    def of(scene: Scene, device: torch.device) -> "PlainLayer":
        lanes, size = scene.lanes, scene.cells.shape[2]
        used = np.arange(lanes.used.max() + 1) < lanes.used[..., None]
        cell, ahead = (
            np.where(used, each[..., : used.shape[2]], size + NOWHERE).astype(np.int64) for each in lanes[:2]
        )
        everywhere, finishes = np.arange(size + 2)[:, None], lanes.finishes[..., None, None]
        bonus = BONUSES * (finishes & (everywhere == scene.goal[:, None, None, None]))
        arrays = cell, ahead, everywhere == lanes.start[..., None, None], finishes, bonus
        cells, aheads, stands, finishers, bonuses = (torch.from_numpy(each).to(device) for each in arrays)
        longest = np.diff(np.flatnonzero(cell == size + NOWHERE), prepend=-1).max()
        cells, aheads = (each[..., None].expand(-1, -1, -1, CHANNELS) for each in (cells, aheads))
        return PlainLayer(cells, aheads, stands, finishers, bonuses, int(longest))

    def __call__(self, prices: Tensor, passages: Tensor) -> tuple[Tensor, Tensor]:
        """As `layer.route`. The backward pass finds the ways again, which saves most of the memory."""
        heard, best = checkpoint(
            self._route, prices.float(), passages.float(), use_reentrant=False, preserve_rng_state=False
        )
        return heard.to(prices.dtype), best

    def _route(self, prices: Tensor, passages: Tensor) -> tuple[Tensor, Tensor]:
        robots, size = prices.shape[1:3]
        others = ~torch.eye(robots, dtype=torch.bool, device=prices.device)[..., None]
        blocker, ending = (UNIT * prices).split(CHANNELS, -1)
        blocker = _padded(_padded(blocker.relu(), 0), NEVER)
        passage = (self.stands[:, None] * (others * passages.relu())[..., None, :]).sum(2)
        passage = _padded(passage[:, :, : size + 1], NEVER)
        ending = _padded(_padded(ending.clamp(-NEVER / 2, NEVER / 2), NEVER), NEVER) - self.bonus
        present = self.stands.any(2, keepdim=True)
        found = self._find(blocker, passage, ending.masked_fill(~present, NEVER))

        best = (found[1] * self.stands).sum(2, keepdim=True)
        least = best.masked_fill(~self.finishes, NEVER).amin(1, keepdim=True)
        from_start, to_end, with_blocker, through = (
            found[0],
            *(each - self.finishes * least for each in found[1:]),
        )
        theirs = (
            torch.cat([from_start, with_blocker, through], -1)[:, None]
            .masked_fill(~others[..., None], FAR)
            .amin(2)
        )
        heard = torch.cat([from_start, to_end, theirs], -1)[:, :, :size].clamp(-FAR, FAR)
        return heard / UNIT, (best[:, :, 0] + self.bonus.sum(2)).clamp(-2 * FAR, 2 * FAR) / UNIT

    def _find(
        self, blocker: Tensor, passage: Tensor, ending: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """The four kinds of cost that paths.py names."""
        stop, toll, never = (
            blocker.gather(2, self.ahead),
            passage.gather(2, self.cell),
            torch.full_like(ending, NEVER),
        )

        def onward(to_end: Tensor) -> Tensor:
            """For each entry, the cost to go on when sliding out of its cell."""
            return self._slide(toll + stop + to_end.gather(2, self.cell), toll)

        def so_far(from_start: Tensor) -> Tensor:
            """For each entry, the cost up to sliding into its cell. A lane is listed against its slide."""
            return self._slide(from_start.gather(2, self.cell).flip(2) + 1, toll.flip(2)).flip(2)

        to_end = _settled(lambda costs: _lowered(costs, self.cell, onward(costs) + 1), ending)
        from_start = _settled(
            lambda costs: _lowered(costs, self.cell, so_far(costs) + toll + stop),
            never.masked_fill(self.stands, 0),
        )
        before = so_far(from_start)
        with_blocker = _lowered(never, self.ahead, before + toll + to_end.gather(2, self.cell))
        return from_start, to_end, with_blocker, _lowered(never, self.cell, before + onward(to_end))

    def _slide(self, offers: Tensor, tolls: Tensor) -> Tensor:
        """For each entry, the least of an earlier one's offer plus the tolls between; in doubling spans."""
        for doublings in range(self.longest_lane.bit_length()):
            span = 1 << doublings
            offers, tolls = (
                torch.minimum(offers, _shifted(offers, span) + tolls),
                tolls + _shifted(tolls, span),
            )
        return _shifted(offers, 1)


def _settled(improve: Callable[[Tensor], Tensor], costs: Tensor) -> Tensor:
    """Bellman-Ford: each improvement allows one more move, and no way visits a cell twice."""
    for moves in range(1, costs.shape[2]):
        costs, before = improve(costs), costs
        if moves % _MOVES_PER_CHECK == 0 and (costs.is_meta or not (costs < before).any()):
            break
    return costs


def _lowered(costs: Tensor, cells: Tensor, offers: Tensor) -> Tensor:
    return costs.scatter_reduce(2, cells, offers, "amin")


def _shifted(entries: Tensor, span: int) -> Tensor:
    return functional.pad(entries, (0, 0, span, 0), value=NEVER)[:, :, : entries.shape[2]]


def _padded(by_cell: Tensor, value: float) -> Tensor:
    return functional.pad(by_cell, (0, 0, 0, 1), value=value)
