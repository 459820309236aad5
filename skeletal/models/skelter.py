"""SKELTER's Transformer encoder and decoder (section 3.3). A token is one frame's pose."""

from typing import ClassVar, Literal

import torch
from torch import Tensor, nn

from skeletal.models.base import Network, Shape
from skeletal.models.layers import Linear
from skeletal.models.transformer import Block
from skeletal.settings import Value


def sinusoids(frames: int, width: int) -> Tensor:
    """Equations 4 and 5."""
    angles = torch.arange(frames)[:, None] / 10_000 ** (torch.arange(0, width, 2) / width)
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)[:, :width]


class Skelter(Network):
    """`decode` says whether the decoder sees each frame's feature or only their mean.

    `angle_classes` and `triplet_on` (frame-to-frame `motion`, or `joints`) belong to the two extra losses.
    """

    revision = 1
    recipe: ClassVar[dict[str, Value]] = {
        "loss": "mse", "optimizer": "adamw", "weight_decay": 0.01, "batch_size": 64, "schedule": "step",
        "padding": "loop"
    }  # fmt: skip
    positions: Tensor

    def __init__(
        self,
        shape: Shape,
        dropout: float,
        *,
        width: int = 256,
        layers: int = 2,
        heads: int = 4,
        mlp_ratio: int = 4,
        decode: Literal["frames", "pooled"] = "frames",
        angle_classes: int = 12,
        triplet_on: Literal["motion", "joints"] = "motion",
    ) -> None:
        super().__init__()

        def stack() -> nn.Module:
            blocks = (Block(width, heads, mlp_ratio * width, dropout) for _ in range(layers))
            return nn.Sequential(*blocks, nn.LayerNorm(width))

        self.width, self.pooled, self.angle_classes, self.triplet_on = (
            width,
            decode == "pooled",
            angle_classes,
            triplet_on,
        )
        self.register_buffer("positions", sinusoids(shape.frames, width), persistent=False)
        self.embedding, self.encoder = Linear(shape.coordinates, width), stack()
        self.decoder, self.output = stack(), Linear(width, shape.coordinates)

    def encode(self, windows: Tensor, tokens: Tensor | None = None) -> Tensor:
        """Equation 12's Z, (batch, frames, width). Equation 14's `tokens` (3, width) come before the frames."""
        x = self.embedding(windows.flatten(2)) + self.positions
        return self.encoder(x if tokens is None else torch.cat([tokens.expand(len(x), -1, -1), x], 1))

    def decode(self, z: Tensor) -> Tensor:
        """(batch, frames, width) as (batch, frames, joints, 3)."""
        x = (z.mean(1, keepdim=True) if self.pooled else z) + self.positions
        return self.output(self.decoder(x)).float().unflatten(2, (-1, 3))

    def features(self, windows: Tensor) -> Tensor:
        return self.encode(windows).mean(1)
