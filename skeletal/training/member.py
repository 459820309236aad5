"""A trial while it occupies a slot."""

from collections.abc import Sequence

import numpy as np
import torch

from skeletal.data.dataset import Floats, Ints
from skeletal.methods.base import Method
from skeletal.methods.building import build_method, shape_of
from skeletal.training.optimizer import Optimizer, Rates
from skeletal.training.order import Shuffler
from skeletal.training.starting import pretrained_method
from skeletal.training.trial import Curve, Trial
from skeletal.transforms.windows import Windows

CURVE_POINTS, MAX_TERMS = 100, 16


def initial_method(trial: Trial, windows: Windows) -> Method:
    counts = torch.from_numpy(np.bincount(windows.labels[trial.fold.train], minlength=windows.classes)).float()
    shape = shape_of(trial.settings, windows.layout, windows.classes)
    if trial.start:
        return pretrained_method(trial, shape, counts)
    return build_method(trial.settings, shape, trial.key, counts)


class Member:
    def __init__(self, trial: Trial, windows: Windows) -> None:
        self.trial, self.steps, self.key = trial, trial.span, trial.key
        self.method, self.shuffler = initial_method(trial, windows), Shuffler(trial)
        self.optimizer: Optimizer = trial.settings.make("optimizer")
        self.schedule = trial.settings.make("schedule")
        self.step, self.seconds = 0, 0.0
        self.end = trial.steps  # it may come sooner; its schedule still spans `steps`
        self.stalled = False  # and so ended early
        points = min(CURVE_POINTS, self.steps)
        self.ends = np.arange(1, points + 1) * self.steps // points
        self.sums = np.zeros((points, MAX_TERMS))

    def coming(self, steps: int) -> tuple[Rates, Ints]:
        """The rates and the numbers of its next steps."""
        numbers = self.step + np.arange(steps)
        return self.optimizer.lr * self.schedule(numbers, self.steps), numbers

    @property
    def remaining(self) -> int:
        return self.end - self.step

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.sums[:, 0]).all())

    def record(self, values: Floats, seconds: float) -> None:
        """Takes the terms (steps, terms) of the steps just run."""
        points = np.searchsorted(self.ends, self.step + np.arange(len(values)), side="right")
        with np.errstate(invalid="ignore"):
            np.add.at(self.sums[:, : values.shape[1]], points, values.astype(np.float64))
        self.step += len(values)
        self.seconds += seconds

    def curve(self, terms: Sequence[str]) -> Curve:
        ends = np.append(self.ends[self.ends < self.end], self.end)
        means = (self.sums[: len(ends)] / np.diff(ends, prepend=0)[:, None]).astype(np.float32)
        return Curve(ends, dict(zip(terms, means.T, strict=False)))
