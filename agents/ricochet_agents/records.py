"""What is known of how some weights were trained. Reading it needs no torch."""

import hashlib
import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np

from ricochet_env.envs.returns import Returns
from ricochet_env.envs.settings import REWARDS
from ricochet_env.formats.versions import Format
from ricochet_env.rules import SPLITS, RicochetError, checks

RUN_FORMAT = Format("ricochet-run", 3)
CONFIG, STATE, DIAGNOSIS = "config.json", "training.safetensors", "diagnosis.json"
DESCRIPTION, WEIGHTS = "checkpoint.json", "weights.safetensors"
PRETRAINED = Path(__file__).with_name("pretrained")
SHIPPED = {"pretrained": PRETRAINED, "pretrained-plain": PRETRAINED / "plain"}

GIVEN = {
    "solver": "the solver helps it to play",
    "scored starts": "it has seen the starts that a board's suite scores",
    "other weights": "it starts from other weights",
    "what-if maps": "it learns from what-if maps, which are the labels of other states",
    "labels": "it learns from the solver's labels",
    "shaping": "the shaped reward comes from the solver",
    "rewards": "it learns from rewards",
    "simulator": "it learns from a simulator of its own",
    "chosen starts": "its starts are chosen by the solver or by the method",
}
"""What a learner can be given, and how a track that forbids it says so."""

FREE_SETTINGS = (
    "device",
    "threads",
    "checkpoint_seconds",
    "val_puzzles",
    "track",
    "network",
    "puzzles",
    "labels",
    "validation",
)
"""These do not change what is learned, or have many spellings and are told apart by their fingerprints."""

MOST_BOARDS = 10_000
_MAX_JSON_BYTES = 1 << 20


class Size(NamedTuple):
    """The most rows, columns and robots of some puzzles."""

    rows: int
    cols: int
    robots: int


class Meaning(NamedTuple):
    """What a learner's values estimate."""

    returns: Returns
    per_action: bool = False
    """Whether they are Q-values."""
    scale: float = 1.0
    """They are returns once they are multiplied by this."""

    def to_json(self) -> dict[str, Any]:
        return self.returns._asdict() | {"per_action": self.per_action, "scale": self.scale}

    @staticmethod
    def from_json(data: Any) -> "Meaning | None":
        if data is None:
            return None
        data = checks.fields("value", data, (*Returns._fields, "per_action", "scale"))
        returns = Returns(
            checks.choice("value: reward", data["reward"], REWARDS),
            checks.number("value: gamma", data["gamma"], 0, 1),
            data["shaping_cap"] and checks.integer("value: shaping_cap", data["shaping_cap"], 1),
            bool(data["goal_conditioned"]),
        )
        return Meaning(returns, bool(data["per_action"]), checks.number("value: scale", data["scale"], 0))


MOVES_TO_GO = Meaning(Returns("step", 1.0))
"""The value is minus the optimal length. Only such a value guides a search."""


@dataclass(frozen=True)
class Record:
    """What a run handed out to its method. The record of an agent that has learned nothing is empty."""

    method: str = ""
    """For people to read. No rule depends on it."""
    settings: Mapping[str, Any] = field(default_factory=dict)
    unset: tuple[str, ...] = ()
    """The settings that were left to their defaults."""
    fingerprints: Mapping[str, str | None] = field(default_factory=dict)
    """Of what the settings do not spell out, such as the puzzles and the network's code."""
    steps: int = 0
    """Environment steps, labelled states, and whatever the method reported."""
    reported: bool = False
    """Whether some of the steps were counted by the method, and not by the run."""
    given: frozenset[str] = frozenset()
    max_length: int | None = 0
    """No start and no labelled state was further from its goal. None if there was no limit."""
    training_splits: frozenset[str] = frozenset()
    validation_splits: frozenset[str] = frozenset()
    boards: frozenset[int] | None = None
    """The keys of the training boards, if they can be listed."""
    sweep: str | None = None
    """The one board and goal that it trained on, if it had a sweep."""
    first_weights: tuple[str, ...] = ()
    """Digests of the random weights that it started from, which another run of its seed starts from too."""
    value: Meaning | None = None
    device: str | None = None
    complete: bool = True
    """False if some of the training is not on record, so that only its author can vouch for it."""

    @property
    def seed(self) -> Any:
        return self.settings.get("seed")

    @property
    def recipe(self) -> str:
        """The same for runs that differ in nothing but their seed."""
        settings = {
            name: value for name, value in self.settings.items() if name not in (*FREE_SETTINGS, "seed")
        }
        text = json.dumps([self.method, settings, self.fingerprints], sort_keys=True, default=str)
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def joined(self, other: "Record") -> Self:
        """With all that the other's learner has seen, too."""
        limits, listed = (self.max_length, other.max_length), [self.boards, other.boards]
        boards = None if None in listed else frozenset[int]().union(*filter(None, listed))
        return replace(
            self,
            reported=self.reported or other.reported,
            given=self.given | other.given,
            max_length=None if None in limits else max(filter(None, limits), default=0),
            training_splits=self.training_splits | other.training_splits,
            validation_splits=self.validation_splits | other.validation_splits,
            boards=boards if boards is None or len(boards) <= MOST_BOARDS else None,
            complete=self.complete and other.complete,
        )

    def to_json(self) -> dict[str, Any]:
        data = asdict(self)
        return data | {
            "unset": list(self.unset),
            "first_weights": list(self.first_weights),
            "given": sorted(self.given),
            "splits": {use: sorted(data.pop(f"{use}_splits")) for use in ("training", "validation")},
            "boards": self.boards and np.array(sorted(self.boards), ">u8").tobytes().hex(),
            "value": self.value and self.value.to_json(),
        }

    @staticmethod
    def from_json(data: Any) -> "Record":
        data = checks.mapping("record", data)
        splits = checks.mapping("splits", data.get("splits"))

        def names(key: str, listed: Any, options: Any) -> frozenset[str]:
            return frozenset(checks.choice(key, name, tuple(options)) for name in checks.items(key, listed))

        try:
            boards = data.get("boards") and np.frombuffer(bytes.fromhex(data["boards"]), ">u8").tolist()
        except (TypeError, ValueError) as error:
            raise RicochetError(f"boards: {error}") from None
        longest = data.get("max_length")
        return Record(
            method=str(data.get("method")),
            settings=checks.mapping("settings", data.get("settings")),
            unset=tuple(map(str, checks.items("unset", data.get("unset", ())))),
            fingerprints=checks.mapping("fingerprints", data.get("fingerprints", {})),
            steps=checks.integer("steps", data.get("steps"), 0),
            reported=checks.boolean("reported", data.get("reported")),
            given=names("given", data.get("given"), GIVEN),
            max_length=None if longest is None else checks.integer("max_length", longest, 0),
            training_splits=names("splits.training", splits.get("training"), SPLITS),
            validation_splits=names("splits.validation", splits.get("validation"), SPLITS),
            boards=frozenset(boards) if boards else None,
            sweep=data.get("sweep"),
            first_weights=tuple(map(str, checks.items("first_weights", data.get("first_weights", ())))),
            value=Meaning.from_json(data.get("value")),
            device=data.get("device"),
            complete=checks.boolean("complete", data.get("complete")),
        )


UNKNOWN = Record(max_length=None, complete=False)


def checkpoint_folder(path: Any) -> Path:
    """The folder of a run, of a file of its checkpoint, or of shipped weights by their name."""
    if isinstance(path, str) and path in SHIPPED:
        return SHIPPED[path]
    folder = Path(getattr(path, "folder", path))
    return folder.parent if folder.name in (DESCRIPTION, WEIGHTS) else folder


def read_small_json(path: Path, expected: Format, *others: Format) -> dict[str, Any]:
    """A file in one of the given formats."""
    if path.stat().st_size > _MAX_JSON_BYTES:
        raise RicochetError(f"{path}: larger than 1 MiB")
    text = path.read_bytes()
    named = (other for other in others if json.dumps(other.name).encode() in text)
    return next(named, expected).parse(text, path)
