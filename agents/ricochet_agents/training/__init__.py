"""`Run`, for a method of your own; and ours, a file each: `imitation`, `ppo`, `dqn`, `pqn`, `self_taught`."""

import lazy_loader

# The names are in __init__.pyi. Each loads on first use, so a run in NumPy or JAX needs no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
