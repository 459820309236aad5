"""Scores of a trained encoder under other protocols than the usual linear one. Each starts from the trial's weights."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import safetensors.torch
import torch
from torch import Tensor

from skeletal.code.generators import Generators
from skeletal.data.shares import share_of
from skeletal.errors import SkeloptError
from skeletal.evaluation.metrics import Score
from skeletal.evaluation.plain_data import pack, unpack
from skeletal.evaluation.protocols import Protocol
from skeletal.evaluation.weights import ATTRIBUTES, restore
from skeletal.keys import derive
from skeletal.methods.probing import Probed
from skeletal.parts.settings import Settings
from skeletal.training.feed import MOST_COPIES, training_side
from skeletal.training.finishing import scores_of
from skeletal.training.member import initial_method
from skeletal.training.roles import ROLES, settings_for
from skeletal.training.trial import Event, Failed, Finished, Pretrained, Trial
from skeletal.transforms.corruption import Corruption
from skeletal.transforms.windows import CPU, Windows

OF_THE_TRAINING = ("start", "method", "loss", "budget", "optimizer", "schedule", "protocol")
Train = Callable[[Trial], Iterable[Event]]


def usual_only(trial: Trial) -> Trial:
    usual = tuple(name for name in trial.test_sets if Protocol.of(name).is_usual)
    return trial if usual == trial.test_sets else replace(trial, test_sets=usual)


def _labelled(
    method: Probed, trial: Trial, protocol: Protocol, windows: Windows, device: torch.device
) -> Iterator[tuple[Tensor, Tensor]]:
    """Under a further corruption each window comes several times, since an encoder meets it with many draws."""
    for batch in training_side(method, trial, windows, device):
        if not protocol.probe_on:
            yield batch.shown, batch.labels
            continue
        further = Corruption.only(protocol.probe_on)
        for copy in range(MOST_COPIES):
            yield further(batch.shown, batch.keys(f"probe {copy}"), windows.layout), batch.labels


def _fine_tuning(settings: Settings, protocol: Protocol) -> Settings:
    """The same model and transforms, with labels."""
    trained = [role for role in ROLES if role.name in OF_THE_TRAINING and role.name in settings.parts]
    dropped = {name for role in trained for name in (role.name, *role.settings_of(settings.parts[role.name]))}
    own = {"method": "supervised", "optimizer": "adam", "schedule": "cosine", "warmup": 0, "weight_decay": 0}
    own |= {"steps": protocol.probe_steps, "lr": protocol.probe_lr, "batch_size": 16, "validation": 0}
    own |= {"corruption": protocol.probe_on, "strength": 1} if protocol.probe_on else {}
    return settings_for({k: v for k, v in settings.items() if k not in dropped or k == "precision"} | own)


def _of_the_model(weights: bytes) -> Pretrained:
    state = unpack(safetensors.torch.load(weights), CPU)
    own, attributes = (
        {k: v for k, v in one.items() if k.startswith("model.")} for one in (state, state.get(ATTRIBUTES, {}))
    )
    return Pretrained(pack(own | {ATTRIBUTES: attributes}), frozenset())


def _under(
    protocol: Protocol, trial: Trial, weights: bytes, windows: Windows, device: torch.device, train: Train
) -> list[Score]:
    share = share_of(windows, trial.fold, protocol.label_share, trial.settings["split_seed"])
    trial = replace(trial, fold=replace(trial.fold, train=share), stop=None)
    if protocol.probe == "fine-tune":
        *_, last = train(replace(trial, settings=_fine_tuning(trial.settings, protocol), start=_of_the_model(weights)))
        if isinstance(last, Failed):
            raise SkeloptError(f"Fine-tuning failed. {last.cause}\n{last.traceback}")
        assert isinstance(last, Finished)
        return last.scores
    method = restore(initial_method(trial, windows), weights, device)
    assert isinstance(method, Probed)
    with torch.no_grad(), Generators(derive(trial.key, "finish"), device).active():
        method.fit(_labelled(method, trial, protocol, windows, device), by_neighbour=protocol.probe == "neighbour")
    return scores_of(method, trial, windows, device)


def with_other_protocols(
    result: Finished, trial: Trial, weights: bytes | None, windows: Windows, device: torch.device, train: Train
) -> Finished:
    """`result` is of `usual_only(trial)`."""
    scores = {score.test_set: score for score in result.scores}
    for protocol in dict.fromkeys(Protocol.of(name) for name in trial.test_sets if name not in scores):
        if weights is None:
            raise SkeloptError("Its state cannot be saved, so it can be scored only by the usual linear probe.")
        own = replace(trial, test_sets=tuple(name for name in trial.test_sets if Protocol.of(name) == protocol))
        scores |= {score.test_set: score for score in _under(protocol, own, weights, windows, device, train)}
    return replace(result, scores=[scores[name] for name in trial.test_sets])
