"""The step as pure array code, for JAX and torch. Importing this loads neither."""

from ricochet_env.functional.making import jax_env, jumanji_env, torch_env

__all__ = ["jax_env", "jumanji_env", "torch_env"]
