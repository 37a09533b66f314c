"""What chooses moves: the baselines, search with a scorer, adapters for users' players, and loading."""
