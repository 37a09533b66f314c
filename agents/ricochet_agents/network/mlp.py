"""A small network on the "state" observation. It sees no wall, so it learns a few boards by heart."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from ricochet_env.observations import STATE_FIELDS
from ricochet_env.rules.state import ANY_ROBOT, MAX_ROBOTS

_GOAL, _GOAL_ROBOT = STATE_FIELDS.index("goal_row"), STATE_FIELDS.index("goal_robot")
_MOVE_FEATURES = 16


class StateMLP(nn.Module):
    """Sums an embedding for each robot's cell. A move's logit is a product with an embedding of that move.

    There are two sets of embeddings, for robots that may finish and for the others, whatever their colours.
    """

    observation = "state"
    dueling = False  # Its logits alone learn Q-values much faster.

    def __init__(self, width: int = 256, layers: int = 1, side: int = 16) -> None:
        super().__init__()
        self.width, self.layers, self.side = width, layers, side
        self.cells, self.rows, self.cols = (
            nn.Parameter(0.1 * torch.randn(2, *shape, width))
            for shape in ((side, side), (side, 1), (1, side))
        )
        # For each of the other integers, such as the goal's row. They begin without a say.
        self.others = nn.Parameter(torch.zeros(len(STATE_FIELDS) - _GOAL, 16, width))
        hidden = (
            part
            for _ in range(layers - 1)
            for part in (nn.Linear(width, width), nn.LayerNorm(width), nn.ReLU())
        )
        self.body = nn.Sequential(
            nn.LayerNorm(width), nn.ReLU(), *hidden, nn.Linear(width, 2 + _MOVE_FEATURES)
        )
        self.moves = nn.Parameter(0.03 * torch.randn(2 * side * side, 4 * _MOVE_FEATURES))

    def forward(self, state: Tensor) -> tuple[Tensor, Tensor]:
        least, most = state.amin(0).tolist(), state.amax(0).tolist()
        if max(most[:_GOAL]) >= self.side:
            raise ValueError(f"it is made for boards of up to {self.side}×{self.side}")
        # On one board with one goal, these integers are the same in every row.
        others = state[: 1 if least[_GOAL:] == most[_GOAL:] else None, _GOAL:].long()
        cells = torch.add(state[:, 1:_GOAL:2], state[:, 0:_GOAL:2], alpha=self.side).long()
        goal_robot = others[:, _GOAL_ROBOT - _GOAL, None]
        helps = (goal_robot != torch.arange(MAX_ROBOTS, device=state.device)) & (goal_robot != ANY_ROBOT)
        tokens, present = cells + helps * self.side**2, None
        count = sum(row >= 0 for row in most[0:_GOAL:2])
        if min(least[0 : 2 * count : 2]) < 0:  # Actions count only the robots present, so those go first.
            order = (cells < 0).argsort(dim=1, stable=True)
            tokens, present = (
                tokens.clamp(min=0).gather(1, order),
                (cells >= 0).gather(1, order)[:, :count].to(state),
            )
        tokens = tokens[:, :count].contiguous()

        table = (self.cells + (self.rows + self.cols)).flatten(0, 2)
        robots = functional.embedding_bag(tokens, table, mode="sum", per_sample_weights=present)
        # Their mean, as fourteen embeddings that all learn at once would drown the robots'.
        context = self.others[torch.arange(others.shape[1], device=state.device), others % 16].mean(1)
        value, base, features = self.body(robots + context).split([1, 1, _MOVE_FEATURES], 1)
        moves = self.moves.index_select(0, tokens.flatten()).view(len(tokens), -1, _MOVE_FEATURES)
        # The base changes no policy, but where the logits are Q-values it is what they all share.
        return (moves * features[:, None]).sum(2) + base, value[:, 0]
