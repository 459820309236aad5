"""What every classifier has in common."""

from typing import ClassVar, NamedTuple

from torch import Tensor, nn


class Shape(NamedTuple):
    frames: int
    joints: int
    classes: int

    @property
    def coordinates(self) -> int:
        return 3 * self.joints


class Classifier(nn.Module):
    """Subclasses are built as `Model(shape, dropout, *, parameter=default, ...)`."""

    revision: ClassVar[int]  # part of every trial id: raise it when the mathematics changes
    head: nn.Module

    def features(self, windows: Tensor) -> Tensor:
        """(batch, frames, joints, 3) as (batch, features)."""
        raise NotImplementedError

    def forward(self, windows: Tensor) -> Tensor:
        """Logits (batch, classes)."""
        return self.head(self.features(windows))
