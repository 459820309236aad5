"""The contract between a method and the trainer."""

from dataclasses import replace
from typing import ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from skeletal.data.windows import Windows
from skeletal.keys import derive
from skeletal.models import Shape, build_model, model_class
from skeletal.settings import Settings
from skeletal.training.trial import Trial
from skeletal.transforms.corruption import Corruption
from skeletal.transforms.custom import load_transform
from skeletal.transforms.mixtures import KINDS, scaled

# Settings that only some methods heed, at the values that they take for the others.
UNHEEDED = {"loss": None, "mse_weight": 1.0, "rot_weight": 1.0, "triplet_weight": 1.0, "label_smoothing": 0.0}


class Batch(NamedTuple):
    windows: Tensor  # (batch, frames, joints, 3) under the trial's condition
    recorded: Tensor  # the same windows before it
    labels: Tensor  # (batch,)
    key: Tensor  # () for this step's draws; see `skeletal.keys`


def each(key: Tensor, purpose: str, windows: Tensor) -> Tensor:
    """A key per window."""
    return derive(key, purpose, torch.arange(len(windows), device=windows.device))


class Method(nn.Module):
    """One trial's whole state, as a module that is written for one trial.

    Parameters that require a gradient are optimised. Everything else that differs between trials or changes
    in training (loss weights, batch-norm statistics, a momentum encoder, a queue) is a buffer or a frozen
    parameter, which `forward` may update in place. The trainer stacks all of it.
    """

    revision: ClassVar[int]  # part of every trial id: raise it when the mathematics changes
    terms: tuple[str, ...] = ("loss",)  # the learning curves; the first is what is minimised

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__()
        self.model, self.layout = build_model(settings, shape), shape.layout
        mixture = scaled(settings.corruption, settings.strength)
        self.corruption = Corruption(mixture, shape.layout, KINDS if mixture else ())
        self._transform = load_transform(settings.transform, shape.layout) if settings.transform else None

    @classmethod
    def heeds(cls, settings: Settings) -> set[str]:
        """Those of `UNHEEDED` that have an effect."""
        return set()

    @classmethod
    def settle(cls, settings: Settings) -> Settings:
        """The settings, with each one that this method ignores at a fixed value."""
        ignored = {name: value for name, value in UNHEEDED.items() if name not in cls.heeds(settings)}
        dropout = settings.dropout if model_class(settings.model).takes_dropout else 0.0
        return replace(settings, dropout=dropout, **ignored)  # type: ignore[arg-type]

    def transformed(self, windows: Tensor, key: Tensor) -> Tensor:
        """Under the user's transform, if there is one."""
        if self._transform is None:
            return windows
        with torch.autocast(windows.device.type, enabled=False):
            return self._transform(windows, key)

    def corrupted(self, windows: Tensor, key: Tensor) -> Tensor:
        return self.corruption(windows, each(key, "corruption", windows)) if self.corruption.kinds else windows

    def shown(self, windows: Tensor, key: Tensor) -> Tensor:
        """Windows under the trial's condition, as the model gets to see them."""
        return self.corrupted(self.transformed(windows, key), key)

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        """A scalar for each of `terms`."""
        raise NotImplementedError

    def finish(self, trial: Trial, windows: Windows, device: torch.device) -> None:
        """Called once after the last step, to fit on the trial's training side whatever is not trained by steps."""

    def features(self, windows: Tensor) -> Tensor:
        """(batch, frames, joints, 3) as (batch, features)."""
        return self.model.features(windows)

    def probabilities(self, windows: Tensor) -> Tensor:
        """(batch, frames, joints, 3) as class probabilities (batch, classes)."""
        raise NotImplementedError

    def diagnose(self, test_set: str, clean: Tensor, shown: Tensor, keys: Tensor) -> dict[str, tuple[float, float]]:
        """Further figures of a test set, each as a numerator and a denominator that add up over batches."""
        return {}
