"""Networks as Stable-Baselines3 policies. They take the observation that their network does."""

import copy
from typing import Any

import torch
from gymnasium import spaces
from sb3_contrib.common.maskable.policies import MaskableActorCriticPolicy
from stable_baselines3.dqn.policies import DQNPolicy, QNetwork
from torch import Tensor, nn

from ricochet_agents.extractors import ACTIONS, ResNetExtractor, RicochetExtractor
from ricochet_agents.network.interface import ILLEGAL

__all__ = ["ResNetExtractor", "RicochetExtractor", "RicochetPolicy", "RicochetQPolicy"]

# The extractor's features are the log-probabilities, the distance, and then the summary.
_DISTANCE, _SUMMARY = ACTIONS, ACTIONS + 1
_VALUE_FEATURES = 64


class _Logits(nn.Module):
    def __init__(self, actions: int) -> None:
        super().__init__()
        self.actions = actions

    def forward(self, features: Tensor) -> Tensor:
        return features[:, : self.actions]


class _Value(nn.Sequential):
    """A critic on our network's summary."""

    def __init__(self, features: int) -> None:
        width = features - _SUMMARY
        super().__init__(
            nn.LayerNorm(width), nn.Linear(width, _VALUE_FEATURES), nn.ReLU(), nn.Linear(_VALUE_FEATURES, 1)
        )

    def forward(self, features: Tensor) -> Tensor:
        return super().forward(features[:, _SUMMARY:])


class _OwnValue(nn.Module):
    """The value that a module on the planes gives."""

    def forward(self, features: Tensor) -> Tensor:
        return -features[:, _DISTANCE, None]


class _QValues(_Logits):
    """Duelling form: the best move is worth minus the distance, and the others less by their logits."""

    def __init__(self, actions: int, step_cost: float) -> None:
        super().__init__(actions)
        self.step_cost = step_cost

    def forward(self, features: Tensor) -> Tensor:
        logits = super().forward(features)
        # An illegal action wastes exactly one step.
        shortfall = torch.where(logits > ILLEGAL, logits - logits.amax(1, keepdim=True), -self.step_cost)
        return shortfall - features[:, _DISTANCE, None]


def _with_network(keywords: dict[str, Any]) -> dict[str, Any]:
    """SB3's keywords for our extractor. It passes them back in when it loads a saved policy."""
    extractor = {
        "network": keywords.pop("network", None),
        "in_place": keywords.pop("in_place", False),
        **(keywords.pop("features_extractor_kwargs", None) or {}),
    }
    return {
        "features_extractor_class": RicochetExtractor,
        "features_extractor_kwargs": extractor | {"scaled": False},
        "net_arch": [],
    } | keywords


class RicochetPolicy(MaskableActorCriticPolicy):
    """For MaskablePPO. `policy_kwargs={"network": ...}` takes what `RicochetExtractor` does, with `in_place`.

    A module on the planes must give a value as well as logits.
    """

    def __init__(self, *args: Any, **keywords: Any) -> None:
        super().__init__(*args, **_with_network(keywords))

    def forward(
        self, obs: Any, deterministic: bool = False, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        values, chances = self._judge(obs, action_masks)
        noise = 0 if deterministic else -(-torch.rand_like(chances).log()).log()  # Gumbel's
        actions = (chances + noise).argmax(1)
        return actions, values, chances.gather(1, actions[:, None])[:, 0]

    def evaluate_actions(
        self, obs: Any, actions: Tensor, action_masks: Any = None
    ) -> tuple[Tensor, Tensor, Tensor]:
        values, chances = self._judge(obs, action_masks)
        return values, chances.gather(1, actions.long().view(-1, 1))[:, 0], -(chances.exp() * chances).sum(1)

    def _judge(self, obs: Any, masks: Any) -> tuple[Tensor, Tensor]:
        """Values and log-probabilities. SB3's distributions would take as long as a small network does."""
        features: Any = self.extract_features(obs)
        actor, critic = (features, features) if self.share_features_extractor else features
        logits = self.action_net(self.mlp_extractor.forward_actor(actor))
        if masks is not None:
            logits = logits.masked_fill(
                torch.as_tensor(masks, device=logits.device).view(logits.shape) == 0, -1e8
            )
        return self.value_net(self.mlp_extractor.forward_critic(critic)), logits.log_softmax(1)

    def _build(self, lr_schedule: Any) -> None:
        assert isinstance(self.action_space, spaces.Discrete)
        self._build_mlp_extractor()
        self.action_net = _Logits(int(self.action_space.n))
        self.value_net = _Value(self.features_dim) if self.features_dim > _SUMMARY else _OwnValue()  # type: ignore[assignment]
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)  # type: ignore[call-arg]


class RicochetQPolicy(DQNPolicy):
    """For DQN, also on the goal-conditioned environment. It takes `network` too.

    `step_cost` is the value that a wasted step loses, which is 1 under the step reward.
    """

    def __init__(self, *args: Any, **keywords: Any) -> None:
        self.step_cost = keywords.pop("step_cost", 1.0)
        super().__init__(*args, **_with_network(keywords))

    def make_q_net(self) -> QNetwork:
        if hasattr(self, "q_net"):  # The target, which must not share a network that is trained in place.
            return copy.deepcopy(self.q_net)
        q_net: Any = super().make_q_net()
        actions, dueling = int(q_net.action_space.n), q_net.features_extractor.network.dueling
        q_net.q_net = nn.Sequential(_QValues(actions, self.step_cost) if dueling else _Logits(actions))
        return q_net

    def _get_constructor_parameters(self) -> dict[str, Any]:
        return super()._get_constructor_parameters() | {"step_cost": self.step_cost}
