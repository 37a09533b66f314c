"""`imitation`, `ppo`, `dqn`, `pqn` and `self_taught`: a file each, with `Settings` and `train`."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch", "stable_baselines3", "sb3_contrib", "tensorboard", "safetensors")

from ricochet_agents.training.curves import load_curves, plot_curves  # noqa: E402

__all__ = ["load_curves", "plot_curves"]
