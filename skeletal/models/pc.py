"""Predict & Cluster (Su, Liu and Shlizerman 2020), with fixed decoder weights."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from skeletal.models.base import Network, Shape
from skeletal.models.layers import run_recurrent
from skeletal.settings import Value


class RecurrentAutoencoder(Network):
    """A bidirectional GRU's last state starts a decoder that gets no input and never learns, so the state must
    hold the whole movement."""

    revision = 1
    recipe: ClassVar[dict[str, Value]] = {"batch_size": 64, "grad_clip": 25, "padding": "loop"}
    takes_dropout, packs = False, False

    def __init__(self, shape: Shape, dropout: float, *, width: int = 1024, layers: int = 3) -> None:
        super().__init__()
        self.encoder = nn.GRU(shape.coordinates, width, layers, batch_first=True, bidirectional=True)
        self.decoder = nn.GRU(1, 2 * width, batch_first=True).requires_grad_(False)
        self.output = nn.Linear(2 * width, shape.coordinates)

    def features(self, windows: Tensor) -> Tensor:
        last = run_recurrent(self.encoder, windows.flatten(2))[1]
        return torch.cat([last[-2], last[-1]], -1)

    def rebuild(self, windows: Tensor) -> Tensor:
        nothing = torch.zeros_like(windows[:, :, 0, :1])
        states = run_recurrent(self.decoder, nothing, self.features(windows)[None])[0]
        return self.output(states).float().view_as(windows)
