"""The default limit on an episode's steps, which grows where the puzzles are known to need more."""

from contextvars import ContextVar

from gymnasium.envs.registration import EnvSpec

USUAL_STEPS = 40


class DefaultLimit(int):
    """A limit that the user did not choose."""

    is_used = False


limit_being_made: ContextVar[DefaultLimit | None] = ContextVar("limit_being_made", default=None)
"""That of the single environment made last, until its first reset."""


class RegisteredSpec(EnvSpec):
    """`gym.make` tells an environment nothing of its `TimeLimit`, but reads the default here afterwards."""

    @property
    def max_episode_steps(self) -> int | None:
        own, wanted = vars(self)["max_episode_steps"], limit_being_made.get()
        if wanted is None or not isinstance(own, DefaultLimit) or own != USUAL_STEPS:
            return own
        wanted.is_used = True
        return wanted

    @max_episode_steps.setter
    def max_episode_steps(self, limit: int | None) -> None:
        vars(self)["max_episode_steps"] = limit
