"""Linear evaluation: logistic regression on frozen, standardised features."""

import math

import torch
from torch import Tensor
from torch.nn import functional

from skeletal.data.windows import Windows
from skeletal.keys import derive
from skeletal.methods.base import Method
from skeletal.models import Shape
from skeletal.settings import CONDITIONS, Settings
from skeletal.training.trial import Trial
from skeletal.transforms.rotation import bearings, rotate
from skeletal.transforms.viewpoint import angle_keys, condition_rotations

MOST_COPIES, CHUNK, ITERATIONS = 8, 256, 200


def fit_linear(features: Tensor, labels: Tensor, classes: int) -> tuple[Tensor, Tensor]:
    """Weight and bias for raw features. The penalty is scikit-learn's at C=1, but this runs on the trial's device."""
    mean, spread = features.mean(0), features.std(0).clamp(min=1e-6)
    x = (features - mean) / spread
    weight, bias = (x.new_zeros(shape).requires_grad_() for shape in ((classes, x.shape[1]), classes))
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=ITERATIONS, history_size=10, line_search_fn="strong_wolfe")

    def closure() -> Tensor:
        optimiser.zero_grad()
        loss = functional.cross_entropy(functional.linear(x, weight, bias), labels) + weight.square().sum() / 2 / len(x)
        loss.backward()
        return loss

    if x.isfinite().all():
        optimiser.step(closure)
    return (weight / spread).detach(), (bias - weight @ (mean / spread)).detach()


class Probed(Method):
    """A method that trains without labels. Its classifier sees the training side once, as an epoch shows it."""

    probe_weight: Tensor
    probe_bias: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.register_buffer("probe_weight", torch.zeros(shape.classes, self.feature_width()))
        self.register_buffer("probe_bias", torch.zeros(shape.classes))

    def feature_width(self) -> int:
        raise NotImplementedError

    def finish(self, trial: Trial, windows: Windows, device: torch.device) -> None:
        train, condition = trial.fold.train, CONDITIONS.index(trial.settings.condition)
        copies, found = math.ceil(min(trial.settings.ratio + 1, MOST_COPIES)), []
        for copy in range(copies):
            for start in range(0, len(train), CHUNK):
                numbers = torch.tensor(train[start : start + CHUNK], device=device)
                x = torch.tensor(windows.positions[train[start : start + CHUNK]], device=device)
                stance, keys = bearings(x, windows.layout), angle_keys(trial.key, numbers, copy)
                x = rotate(
                    x, condition_rotations(torch.full_like(numbers, condition), stance, keys * 0 + copy > 0, keys)
                )
                found.append(
                    self.features(self.shown(x, torch.tensor(derive(trial.key, "probe", copy, start), device=device)))
                )
        features, labels = torch.cat(found).float(), torch.tensor(windows.labels[train]).repeat(copies)
        # A small problem is hundreds of tiny operations that each wait for the GPU.
        where = device if features.numel() * windows.classes > 10**8 else torch.device("cpu")
        weight, bias = fit_linear(features.to(where), labels.to(where), windows.classes)
        self.probe_weight.copy_(weight)
        self.probe_bias.copy_(bias)

    def probabilities(self, windows: Tensor) -> Tensor:
        return functional.linear(self.features(windows), self.probe_weight, self.probe_bias).softmax(-1)
