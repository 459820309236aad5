"""What every network has in common."""

from typing import ClassVar, NamedTuple

from torch import Tensor, nn

from skeletal.data.layouts import Layout
from skeletal.settings import Value


class Shape(NamedTuple):
    frames: int
    layout: Layout
    classes: int

    @property
    def joints(self) -> int:
        return len(self.layout.joints)

    @property
    def coordinates(self) -> int:
        return 3 * self.joints


class Network(nn.Module):
    """Subclasses are built as `Network(shape, dropout, *, parameter=default, ...)`."""

    revision: ClassVar[int | str]  # part of every trial id: raise it when the mathematics changes
    recipe: ClassVar[dict[str, Value]] = {}  # its paper's training settings, where a study gives none
    takes_dropout: ClassVar[bool] = True
    packs: bool = True  # False where vmap would only be slower than a stream for each trial
    uses_per_frame: float = 1  # how often, roughly, a frame meets each weight

    def features(self, windows: Tensor) -> Tensor:
        """(batch, frames, joints, 3) as (batch, features)."""
        raise NotImplementedError


class Classifier(Network):
    head: nn.Module

    def forward(self, windows: Tensor) -> Tensor:
        """Logits (batch, classes)."""
        return self.head(self.features(windows))
