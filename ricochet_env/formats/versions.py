"""The header that tells what a stored JSON object is, which version of it, and what wrote it."""

import json
from typing import Any, NamedTuple

from ricochet_env import __version__
from ricochet_env.rules import RicochetError
from ricochet_env.rules.errors import brief


class Format(NamedTuple):
    name: str
    version: int

    @property
    def header(self) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version, "release": __version__}

    def parse(self, text: bytes, where: object) -> dict[str, Any]:
        """Read one object in this format, of this version or an earlier one."""
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise RicochetError(f"{where}: not valid JSON ({error})") from None
        if not isinstance(data, dict) or data.get("format") != self.name:
            raise RicochetError(f"{where}: not in the format {self.name!r}")
        version = data.get("format_version")
        if type(version) is not int or version < 1:
            raise RicochetError(f"{where}: format_version: expected a positive integer, got {brief(version)}")
        if version > self.version:
            raise RicochetError(f"{where}: format_version {version} needs a newer release of ricochet-env")
        return data
