"""Two comparators that rebuild what they are shown. Unlike SKELTER they never see the clean window."""

from typing import Annotated, ClassVar

import torch
from torch import Tensor, nn

from skeletal.methods.base import Batch, Setup, Terms
from skeletal.methods.probing import Probed
from skeletal.models.pc import RecurrentAutoencoder, blind_decoder, regenerate
from skeletal.parts.parameters import About, Use, Value

FixedDecoder = Annotated[
    bool,
    About("Freeze the decoder's GRU, as the paper says. In its authors' code, which gave their figures, it learns."),
]


class Regeneration(Probed):
    """P&C: rebuilds the window under the mean absolute error. An encoder with no decoder gets P&C's."""

    revision, serves_since = 2, 1
    recipe: ClassVar[dict[str, Value]] = {"batch_size": 64, "grad_clip": 25}

    def __init__(self, setup: Setup, fixed_decoder: FixedDecoder = False) -> None:
        super().__init__(setup)
        if isinstance(self.model, RecurrentAutoencoder):
            self.model.decoder.requires_grad_(not fixed_decoder)
        elif not self.model.has("rebuild"):
            width = self.model.width_of("features", self.shape)
            self.decoder = blind_decoder(width).requires_grad_(not fixed_decoder)
            self.output = nn.Linear(width, self.shape.coordinates)
        elif fixed_decoder:
            raise ValueError("fixed_decoder is for P&C's decoder, and this model rebuilds with one of its own")

    def rebuild(self, x: Tensor) -> Tensor:
        if self.model.has("rebuild"):
            return self.model.rebuild(x)  # type: ignore[operator]
        return regenerate(self.decoder, self.output, self.model.features(x), self.shape.frames)

    def forward(self, batch: Batch) -> Terms:
        return {"loss": (self.rebuild(batch.windows) - batch.shown).abs().mean()}


def laplacian_term(windows: Tensor, bones: Tensor) -> Tensor:
    """x'Lx of each window's mean pose, for the Laplacian L of `bones` (2, bones): its squared bone lengths."""
    pose = windows.mean(1)
    return (pose[:, bones[0]] - pose[:, bones[1]]).square().sum((1, 2)).mean()


class LaplacianReconstruction(Regeneration):
    """AE-L: rebuilds the window under the mean squared error, with a term that keeps joined joints together."""

    recipe: ClassVar[dict[str, Value]] = {"batch_size": 64, "lr": 1e-4}
    bones: Tensor
    laplacian: Tensor

    def __init__(
        self, setup: Setup, laplacian: Annotated[float, About("That term's weight.", Use.DATA, ge=0)] = 1e-3
    ) -> None:
        super().__init__(setup)
        bones = torch.tensor(self.shape.layout.bones, dtype=torch.int64).view(-1, 2).T
        self.register_buffer("bones", bones, persistent=False)
        self.register_buffer("laplacian", torch.tensor(laplacian), persistent=False)

    def forward(self, batch: Batch) -> Terms:
        rebuilt = self.rebuild(batch.windows)
        error, term = (rebuilt - batch.shown).square().mean(), laplacian_term(rebuilt, self.bones)
        return {"loss": error + self.laplacian * term, "mse": error, "laplacian": term}
