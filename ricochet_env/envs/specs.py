"""Environment specs that survive JSON, whatever `puzzles=` was."""

from collections.abc import Iterator
from dataclasses import fields, replace

from gymnasium.envs.registration import EnvSpec

from ricochet_env.datasets.sources import to_json_form
from ricochet_env.rules import Puzzle


class PortableSpec(EnvSpec):
    """Keeps the puzzles as they were given, and puts them in JSON's terms only when it is asked to."""

    def to_json(self) -> str:
        kwargs = self.kwargs | {"puzzles": to_json_form(self.kwargs["puzzles"])}
        return EnvSpec.to_json(replace(self, kwargs=kwargs))


def portable(spec: EnvSpec, puzzles_read: list[Puzzle]) -> EnvSpec:
    given = spec.kwargs.get("puzzles")
    if given is None:
        return spec
    parts = {field.name: getattr(spec, field.name) for field in fields(spec) if field.init}
    if isinstance(given, Iterator):  # It has been used up.
        parts["kwargs"] = spec.kwargs | {"puzzles": puzzles_read}
    return PortableSpec(**parts)
