"""The design `wishes`. `routes` learns far more quickly, but stored checkpoints and SB3 models need this."""
