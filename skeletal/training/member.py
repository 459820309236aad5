"""A trial while it occupies a slot."""

import numpy as np
import torch

from skeletal.data.dataset import Floats
from skeletal.data.windows import Windows
from skeletal.keys import derive
from skeletal.methods import Method, method_for
from skeletal.models import Shape
from skeletal.training.schedule import Shuffler
from skeletal.training.trial import Curve, Trial

CURVE_POINTS = 100


def shape_of(windows: Windows) -> Shape:
    return Shape(windows.positions.shape[1], windows.layout, windows.classes)


def initial_method(trial: Trial, shape: Shape) -> Method:
    """The trial's untrained state. It is drawn on the CPU, so that it is the same for every device."""
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(derive(trial.key, "weights"))
        return method_for(trial.settings)(trial.settings, shape)


class Member:
    def __init__(self, trial: Trial, shape: Shape) -> None:
        self.trial, self.steps, self.key = trial, trial.steps, trial.key
        self.method = initial_method(trial, shape)
        self.shuffler = Shuffler(trial)
        self.step, self.seconds = 0, 0.0
        points = min(CURVE_POINTS, self.steps)
        self.ends = np.arange(1, points + 1) * self.steps // points
        self.sums = np.zeros((points, len(self.method.terms)))

    @property
    def remaining(self) -> int:
        return self.steps - self.step

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.sums).all())

    def record(self, values: Floats, seconds: float) -> None:
        """Takes the terms (steps, terms) of the steps just run."""
        points = np.searchsorted(self.ends, self.step + np.arange(len(values)), side="right")
        with np.errstate(invalid="ignore"):
            np.add.at(self.sums, points, values.astype(np.float64))
        self.step += len(values)
        self.seconds += seconds

    def curve(self) -> Curve:
        means = (self.sums / np.diff(self.ends, prepend=0)[:, None]).astype(np.float32)
        return Curve(self.ends, dict(zip(self.method.terms, means.T, strict=True)))
