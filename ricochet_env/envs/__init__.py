"""The Gymnasium environments and the Stable-Baselines3 adapter. Make them by ID, with `gym.make`."""
