"""A run for a torch network that its settings name, as those of our own methods are."""

from ricochet_env.extras import require_extra

require_extra("agents", "torch")

# ruff: noqa: E402, RUF009  (`setting` gives a dataclass field)

import contextlib
import itertools
import json
import logging
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor, nn

from ricochet_agents.checkpoints import Checkpoint, load_checkpoint, read_weights
from ricochet_agents.network import Network, PlanesNetwork, build_network
from ricochet_agents.network.behaviour import architecture_of, behaviour_of, check_behaviour, fixed_puzzles
from ricochet_agents.network.hardware import as_default, pick_device, quickest_device
from ricochet_agents.network.planes import as_network, unwrap
from ricochet_agents.network.weights import digest_of, restored_on_error, weights_of
from ricochet_agents.players.scorer_agent import ScorerAgent
from ricochet_agents.records import DESCRIPTION, STATE, UNKNOWN, WEIGHTS
from ricochet_agents.training.optimizer import OPTIMIZERS
from ricochet_agents.training.run import Run
from ricochet_agents.training.settings import RunSettings, setting
from ricochet_env.rules import RicochetError, checks

_log = logging.getLogger("ricochet_agents")


@dataclass(frozen=True, kw_only=True)
class TorchSettings(RunSettings):
    network: Any = setting(
        None,
        "routes (the default), wishes, resnet, transformer, recurrent, scan, mlp or file.py:factory; "
        "options follow the name, as in routes:rounds=2,width=32. Without it, init brings its own",
    )
    optimizer: str = setting(
        "muon", "muon leaves biases and the like to AdamW", choices=tuple(OPTIMIZERS), on_state="adam"
    )
    device: Any = setting("auto", "such as cpu, cuda:1 or mps; auto takes a CUDA GPU where that is quicker")


class TorchRun(Run):
    """A `Run` that also builds the network, plays it in validation, and saves it as a checkpoint.

    Its settings are `TorchSettings`. Keep the `model`, or whatever holds it, with your optimiser.
    """

    network: Any
    """The module in training: the very one that was given, if one was."""
    model: Network
    """The same behind the one interface."""
    device: torch.device
    has_value: bool
    """Whether the network has a head for the value."""

    def optimizer(self, parameters: Iterable[Tensor], lr: float) -> torch.optim.Optimizer:
        """A new one, of the kind that the settings name."""
        return OPTIMIZERS[self.settings.optimizer](parameters, lr)

    def watch_network(self, values: str | None, scale: float = 1.0) -> None:
        """Say what the network is taught, for validation and for the checkpoint.

        `"q"` is for the model's `q_values`, and `"v"` for its value. Times `scale`, they estimate the returns
        of the run's environments; without any, minus the moves to go, which can guide a search.
        """
        is_taught = values is not None and (
            checks.choice("values", values, ("q", "v")) == "q" or self.has_value
        )
        self._checkpoint.value = self._meaning(values == "q", scale) if is_taught else None
        self._critic = self._checkpoint if is_taught else None
        is_new = not (self.step or self.settings.init or isinstance(self.settings.network, nn.Module))
        if is_new and values == "q" and self._meaning(True).returns.reward != "step":
            self.model.start_values_at_zero()
        self.books.change(value=self._checkpoint.value)

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"network": unwrap(self.network), "size": self.size}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        Checkpoint(as_network(self.network), self.size, self.record.value, self.record).remember()

    def _default_settings(self) -> RunSettings:
        return TorchSettings()

    def _prepare(self, position: dict[str, Any]) -> dict[str, Any]:
        named = self.settings.device
        self._behaviour = position.get("behaviour")
        self.device = pick_device(named)
        self._cleanup.enter_context(as_default(self.device))
        self.network = self._first_network(goes_on=bool(position))
        self.model = as_network(self.network, self.size)
        if not any(weight.requires_grad for weight in self.model.parameters()):
            raise RicochetError("network: it has no weights to train")
        if str(named).strip().lower() == "auto":
            self.device = quickest_device(self.model, self.size, learning=True)
            self._cleanup.enter_context(as_default(self.device))
        self.model.to(self.device).train()
        self.has_value = self.model.predict(fixed_puzzles(self.size)).value is not None
        self.books.change(device=str(self.device))
        self.books.fingerprint({"network": architecture_of(self.network)})
        self._note_module("network", self.network)
        self._checkpoint = Checkpoint(self.model, self.size)
        self.agent = ScorerAgent(self._checkpoint, self.method)
        torch.manual_seed(self.seed)

        kinds = ["on_state"] if self.model.observation == "state" else []
        kinds += ["plain"] if isinstance(self.model, PlanesNetwork) else []
        return self.settings.defaults_for(*kinds, "usual") | {
            "network": None if self.settings.init else "routes"
        }

    def _first_network(self, goes_on: bool) -> nn.Module:
        given, init = self.settings.network, self.settings.init
        self._until_begun.enter_context(restored_on_error(given))
        if init and given is None and goes_on:  # By now `init` may be gone, or be another network.
            with contextlib.suppress(RicochetError):
                return _module_of(load_checkpoint(self.folder))
        if given is None and not init:
            given = "routes"
        network = None if given is None else build_network(given, self.size)
        if init and (network is None or not goes_on):
            start = load_checkpoint(init, network, same_code=False)
            if network is not None and unwrap(start.network) is not unwrap(network):
                raise RicochetError(f"init: {init} holds another kind of network")
            if not goes_on:
                self._inherit(start.record or UNKNOWN)
            network = _module_of(start) if network is None else network
        assert network is not None
        return network

    def keep(self, **things: Any) -> None:
        super().keep(**things)
        if self._behaviour and not self._stored_state:
            advice = f"{self.folder} holds another run, so choose another folder"
            check_behaviour(self.model, self.size, self._behaviour, advice)

    def _begin(self) -> Any:
        if self._journal is None and not self._is_kept():
            raise RicochetError("keep: the run's model is not kept, so its training would be lost")
        if self._journal is None and self.first_step:
            self._mend_checkpoint()
        return super()._begin()

    def _finish(self) -> None:
        if self._journal is None and self.first_step and not self._stored_state:
            self._mend_checkpoint()
        super()._finish()
        self._checkpoint.value = self.record.value
        self._checkpoint.remember()

    def _is_kept(self) -> bool:
        layers = (
            layer
            for thing in self._kept.values()
            if isinstance(thing, nn.Module)
            for layer in thing.modules()
        )
        return unwrap(self.network) in layers

    def _save(self, **more: Any) -> None:
        # The state goes first. It holds the weights too, so a kill between the two loses nothing.
        super()._save(behaviour=behaviour_of(self.model, self.size))
        replace(self._checkpoint, record=self.record).save(self.folder)

    def _mend_checkpoint(self) -> None:
        """Write the checkpoint again unless it holds the restored network. Other weights are kept aside."""
        path, is_whole = self.folder / WEIGHTS, False
        with contextlib.suppress(RicochetError, FileNotFoundError):
            is_whole = digest_of(read_weights(path)[0]) == digest_of(weights_of(self.model))
        if path.exists() and not is_whole:
            names = (self.folder / f"{WEIGHTS}.replaced-{number}" for number in itertools.count(1))
            aside = path.rename(next(name for name in names if not name.exists()))
            _log.warning("%s differs from %s, so it is written again; the old one is %s", path, STATE, aside)
        with contextlib.suppress(ValueError, FileNotFoundError):
            if is_whole and json.loads((self.folder / DESCRIPTION).read_bytes()):
                return
        replace(self._checkpoint, value=self.record.value, record=self.record).save(self.folder)


def _module_of(checkpoint: Checkpoint) -> nn.Module:
    return unwrap(checkpoint.network)
