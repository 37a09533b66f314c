"""The functions that make the array environments. Each loads its framework only when it is called."""

from typing import TYPE_CHECKING, Any

from ricochet_env.extras import require_extra
from ricochet_env.functional.opening import open_pool

if TYPE_CHECKING:
    from ricochet_env.functional.for_jax import JaxEnv
    from ricochet_env.functional.for_jumanji import JumanjiEnv
    from ricochet_env.functional.for_torch import TorchVectorEnv


def jax_env(puzzles: Any = None, **keywords: Any) -> "JaxEnv":
    """One environment as pure functions, to `jit`, `vmap` and `scan`. It needs the `jax` extra.

    `puzzles` is any source, or None to deal. docs/accelerators.md lists the keywords.
    """
    require_extra("jax", "jax")
    from ricochet_env.functional.for_jax import on_device

    return on_device(*open_pool(puzzles, keywords))


def jumanji_env(puzzles: Any = None, **keywords: Any) -> "JumanjiEnv":
    """`jax_env` as a Jumanji `Environment`. It also needs Jumanji."""
    env = jax_env(puzzles, **keywords)
    from ricochet_env.functional.for_jumanji import JumanjiEnv

    return JumanjiEnv(env)


def torch_env(
    puzzles: Any = None,
    num_envs: int = 1,
    device: Any = "cpu",
    autoreset_mode: Any = "NextStep",
    **keywords: Any,
) -> "TorchVectorEnv":
    """A Gymnasium vector environment whose tensors stay on a device. It takes the keywords of `jax_env`."""
    require_extra("agents", "torch")
    from ricochet_env.functional.for_torch import TorchVectorEnv

    return TorchVectorEnv(puzzles, num_envs, device, autoreset_mode, keywords)
