"""Packed puzzles as the arrays that agents see, and back."""

from ricochet_env.observations.encoder import OBSERVATIONS as OBSERVATIONS, encode
from ricochet_env.observations.features import FEATURES
from ricochet_env.observations.integers import STATE_FIELDS
from ricochet_env.observations.planes import PLANES, decode_planes

__all__ = ["FEATURES", "PLANES", "STATE_FIELDS", "decode_planes", "encode"]
