"""The contract between a method and the trainer."""

from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from skeletal.models import Shape
from skeletal.settings import Settings


class Batch(NamedTuple):
    windows: Tensor  # (batch, frames, joints, 3) under the trial's condition
    recorded: Tensor  # the same windows before it
    labels: Tensor  # (batch,)
    key: Tensor  # () for this step's draws; see `skeletal.keys`


class Method(nn.Module):
    """One trial's whole state, as a module that is written for one trial.

    Parameters that require a gradient are optimised. Everything else that differs between trials or changes
    in training (loss weights, batch-norm statistics, a momentum encoder, a queue) is a buffer or a frozen
    parameter, which `forward` may update in place. The trainer stacks all of it.
    """

    revision: ClassVar[int]  # part of every trial id: raise it when the mathematics changes
    terms: ClassVar[tuple[str, ...]]  # the learning curves; the first is the loss that is minimised

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__()

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        """A scalar for each of `terms`."""
        raise NotImplementedError

    def finish(self, windows: Tensor, labels: Tensor, train: Tensor) -> None:
        """Called once after the last step, to fit what needs no gradient on the windows numbered `train`."""

    def features(self, windows: Tensor) -> Tensor:
        """(batch, frames, joints, 3) as (batch, features)."""
        raise NotImplementedError

    def probabilities(self, windows: Tensor) -> Tensor:
        """(batch, frames, joints, 3) as class probabilities (batch, classes)."""
        raise NotImplementedError
