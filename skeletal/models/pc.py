"""Predict & Cluster (Su, Liu and Shlizerman 2020)."""

import math
from typing import Annotated, ClassVar

import torch
from torch import Tensor, nn

from skeletal.models.base import Network, Shape
from skeletal.models.layers import run_recurrent
from skeletal.parts.parameters import Value, size


def blind_decoder(width: int) -> nn.GRU:
    """It gets no input, so the state that starts it must hold the whole movement."""
    return nn.GRU(1, width, batch_first=True)


def regenerate(decoder: nn.GRU, output: nn.Module, state: Tensor, frames: int) -> Tensor:
    """(batch, width) as (batch, frames, joints, 3)."""
    states = run_recurrent(decoder, state.new_zeros(len(state), frames, 1), state[None])[0]
    return output(states).float().unflatten(2, (-1, 3))


@torch.no_grad()
def _start_as_in_tensorflow(layer: nn.GRU, inputs: int) -> None:
    """Glorot's rule over inputs and state together, and gates that lean open. Under PyTorch's a state halves at
    every frame."""
    units = layer.hidden_size
    for name, tensor in layer.named_parameters():
        gates, candidate = tensor.split([2 * units, units])
        if name.startswith("bias"):
            gates.fill_(name.startswith("bias_ih"))
            candidate.zero_()
            continue
        read = units + (inputs if "_l0" in name else 2 * units)
        for part in (gates, candidate):
            bound = math.sqrt(6 / (read + len(part)))
            part.uniform_(-bound, bound)


class RecurrentAutoencoder(Network):
    """P&C's bidirectional GRU, whose last state starts a decoder with no input."""

    revision, serves_since = 2, 1
    recipe: ClassVar[dict[str, Value]] = {"method": "pc", "padding": "loop", "lr": 1e-4}
    packs = False

    def __init__(
        self,
        shape: Shape,
        width: Annotated[int, size("Units in each direction.")] = 1024,
        layers: Annotated[int, size("GRU layers.")] = 3,
    ) -> None:
        super().__init__()
        self.encoder = nn.GRU(shape.inputs, width, layers, batch_first=True, bidirectional=True)
        self.decoder, self.output = blind_decoder(2 * width), nn.Linear(2 * width, shape.coordinates)
        _start_as_in_tensorflow(self.encoder, shape.inputs)
        _start_as_in_tensorflow(self.decoder, shape.coordinates)
        nn.init.xavier_uniform_(self.output.weight)
        nn.init.zeros_(self.output.bias)

    def features(self, windows: Tensor) -> Tensor:
        last = run_recurrent(self.encoder, windows.flatten(2))[1]
        return torch.cat([last[-2], last[-1]], -1)

    def rebuild(self, windows: Tensor) -> Tensor:
        return regenerate(self.decoder, self.output, self.features(windows), windows.shape[1])
