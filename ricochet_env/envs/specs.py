"""Environment specs that survive JSON, whatever `puzzles=` was."""

from collections.abc import Iterator
from dataclasses import fields, replace

from gymnasium.envs.registration import EnvSpec

from ricochet_env.envs.engine import Engine
from ricochet_env.envs.registration import ALL_IDS
from ricochet_env.envs.stepping import NO_LIMIT
from ricochet_env.puzzles.opening import to_json_form
from ricochet_env.rules import RicochetError


class PortableSpec(EnvSpec):
    """Keeps the puzzles as they were given, and puts them in JSON's terms only when it is asked to."""

    def to_json(self) -> str:
        kwargs = self.kwargs | {"puzzles": to_json_form(self.kwargs["puzzles"])}
        return EnvSpec.to_json(replace(self, kwargs=kwargs))


def portable(spec: EnvSpec, engine: Engine) -> EnvSpec:
    """The spec that Gymnasium gives a new environment, which alone tells the ID's variant from a user's."""
    parts = {field.name: getattr(spec, field.name) for field in fields(spec) if field.init}
    parts["kwargs"] = kwargs = dict(spec.kwargs)
    if engine.step_rules.max_steps != NO_LIMIT:  # A batch, which truncates by itself.
        parts["max_episode_steps"] = engine.step_rules.max_steps
    if kwargs.get("puzzles") is None:
        return EnvSpec(**parts)
    if spec.id in ALL_IDS and engine.settings.variant != ALL_IDS[spec.id]["variant"]:
        raise RicochetError("variant: it says what to deal, so it cannot go with puzzles")
    if isinstance(kwargs["puzzles"], Iterator):  # It has been used up.
        kwargs["puzzles"] = list(engine.supplier.source)
    return PortableSpec(**parts)
