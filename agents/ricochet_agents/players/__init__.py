"""What chooses moves: the baselines, search with a scorer, adapters for users' players, and loading.

Nothing is imported here, so that a learned player can be loaded without the solver.
"""
