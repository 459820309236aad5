"""Work between a trial's steps. A stretch ends at each pause, and the work gets the trial's own module as it stands.

Pauses lie at steps that are known beforehand, so a trial does not depend on its pack or on how its stretches fall.
"""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, ClassVar

import numpy as np
import torch

from skeletal.code.generators import Generators
from skeletal.data.dataset import Ints
from skeletal.evaluation.scoring import score
from skeletal.evaluation.weights import restore, to_bytes
from skeletal.keys import derive
from skeletal.methods.base import Method
from skeletal.training.feed import training_side
from skeletal.training.member import Member
from skeletal.training.trial import Curve, Trial
from skeletal.transforms.windows import Windows

FEWEST_CHECKS, MOST_CHECKS = 10, 50


class Pause:
    writes: ClassVar[bool] = False  # whether the training goes on from the tensors as the work leaves them
    steps: Ints  # how many have been taken at each, in order

    def work(self, member: Member, windows: Windows, device: torch.device) -> None:
        """It may bring `member.end` forward."""
        raise NotImplementedError

    def notes(self) -> dict[str, Any]:
        """Its attributes that a checkpoint must keep, as plain data."""
        return {}


class BetweenEpochs(Pause):
    """A method's own work, before its first epoch and then every so many."""

    writes = True

    def __init__(self, trial: Trial, epochs: float) -> None:
        self.steps = np.unique(np.arange(0, trial.span, max(epochs * trial.steps_per_epoch, 1)).astype(np.int64))

    def work(self, member: Member, windows: Windows, device: torch.device) -> None:
        side = training_side(member.method, member.trial, windows, device)
        member.method.between_epochs(side, member.step / member.steps)


class Validation(Pause):
    """Scores the validation clips. With `patience` it keeps the best weights, and ends a training that has stalled."""

    def __init__(self, trial: Trial) -> None:
        count = min(max(round(trial.span / trial.steps_per_epoch), FEWEST_CHECKS), MOST_CHECKS, trial.span)
        self.steps = np.arange(1, count + 1) * trial.span // count
        self.accuracies, self.losses = list[float](), list[float]()
        self.best_weights: np.ndarray | None = None

    def notes(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("accuracies", "losses", "best_weights")}

    @property
    def best_step(self) -> int:
        """The most accurate check's. A few clips tie often, so the loss then decides."""
        return int(self.steps[np.lexsort((np.array(self.losses), -np.array(self.accuracies)))[0]])

    def work(self, member: Member, windows: Windows, device: torch.device) -> None:
        trial, method = member.trial, member.method
        assert trial.validation is not None
        method.finish(training_side(method, trial, windows, device))
        # With no options: those that only change a scoring are not in the trial's id, so they must not pick its step.
        found = score(method, trial.settings, "original", windows, trial.validation, device)
        assert found.probabilities is not None
        own = found.probabilities[np.arange(len(found.labels)), found.labels]
        self.accuracies.append(found.accuracy)
        self.losses.append(float(-np.log(own.clip(1e-12)).mean()))
        if patience := trial.settings["patience"]:
            if self.best_step == member.step:
                self.best_weights = np.frombuffer(to_bytes(method), np.uint8)
            elif member.step - self.best_step >= math.floor(patience * trial.steps_per_epoch):
                member.end, member.stalled = member.step, True

    def curve(self) -> Curve:
        terms = {"accuracy": np.array(self.accuracies, np.float32), "loss": np.array(self.losses, np.float32)}
        return Curve(self.steps[: len(self.losses)], terms)

    def go_back(self, method: Method, device: torch.device) -> int | None:
        """To the best weights, if it keeps them. Returns their step."""
        if self.best_weights is None:
            return None
        restore(method, self.best_weights.tobytes(), device)
        return self.best_step


def pauses_of(member: Member) -> list[Pause]:
    trial, epochs = member.trial, member.method.epochs_between_pauses
    checks: list[Pause] = [] if trial.validation is None else [Validation(trial)]
    return [*checks, BetweenEpochs(trial, epochs)] if epochs else checks


def steps_to_next(pauses: Sequence[Pause], member: Member) -> int:
    """Or to the member's end."""
    coming = (pause.steps[pause.steps > member.step][:1] for pause in pauses)
    return int(min([member.end, *(step for steps in coming for step in steps)])) - member.step


@contextmanager
def at_rest(member: Member, pause: Pause, device: torch.device) -> Iterator[None]:
    """The module as it is for scoring, and afterwards as it was. The training's own generators are not drawn from."""
    before = [(module, module.training, dict(module._buffers)) for module in member.method.modules()]
    try:
        with torch.no_grad(), Generators(derive(member.key, "pause", member.step), device).active():
            member.method.eval()
            yield
    finally:
        for module, training, buffers in before:
            module.training = training
            if not pause.writes:  # a probe that was fitted has replaced its buffers
                module._buffers.update(buffers)
