"""Ricochet Robots as a reinforcement-learning benchmark."""

import lazy_loader

from ricochet_env.envs.registration import register_envs

__version__ = "0.3.0"

# The names are in __init__.pyi. Each loads on first use, so an import is quick and needs no extra.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

register_envs()
