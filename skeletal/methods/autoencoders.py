"""Two comparators that rebuild what they are shown. Unlike SKELTER they never see the clean window."""

import torch
from torch import Tensor

from skeletal.methods.base import Batch
from skeletal.methods.probing import Probed
from skeletal.models import Shape
from skeletal.models.ael import ConvolutionalAutoencoder
from skeletal.models.pc import RecurrentAutoencoder
from skeletal.settings import Settings


class Regeneration(Probed):
    """P&C: the mean absolute error."""

    revision = 1
    model: RecurrentAutoencoder

    def feature_width(self) -> int:
        return self.model.decoder.hidden_size

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        shown = self.shown(batch.windows, batch.key)
        return ((self.model.rebuild(shown) - shown).abs().mean(),)


def laplacian_term(windows: Tensor, bones: Tensor) -> Tensor:
    """x'Lx of each window's mean pose, for the Laplacian L of `bones` (2, bones): its squared bone lengths."""
    pose = windows.mean(1)
    return (pose[:, bones[0]] - pose[:, bones[1]]).square().sum((1, 2)).mean()


class LaplacianReconstruction(Probed):
    """AE-L: the mean squared error, and a term that keeps joined joints together."""

    revision = 1
    terms = ("loss", "mse", "laplacian")
    model: ConvolutionalAutoencoder
    bones: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.register_buffer(
            "bones", torch.tensor(shape.layout.bones, dtype=torch.int64).view(-1, 2).T, persistent=False
        )

    def feature_width(self) -> int:
        return self.model.squeeze.out_features

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        shown = self.shown(batch.windows, batch.key)
        rebuilt = self.model.rebuild(shown)
        error, term = (rebuilt - shown).square().mean(), laplacian_term(rebuilt, self.bones)
        return error + self.model.laplacian * term, error, term
