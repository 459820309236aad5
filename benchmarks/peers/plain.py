"""A plain PyTorch loop over PyTorch's own layers: data on the device, fused Adam, no waiting inside the loop."""

import time
from itertools import pairwise

import torch
from torch import Tensor, nn

from benchmarks.peers.work import RATE, Data, Task, batches


class Encoder(nn.Sequential):
    def __init__(self, frames: int, width: int, layers: int) -> None:
        sizes = width, 4, 4 * width, 0, "gelu"
        blocks = (nn.TransformerEncoderLayer(*sizes, batch_first=True, norm_first=True) for _ in range(layers))
        super().__init__(*blocks, nn.LayerNorm(width))
        self.positions = nn.Parameter(0.02 * torch.randn(frames, width))

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x + self.positions)


class Transformer(nn.Module):
    def __init__(self, frames: int, inputs: int, classes: int) -> None:
        super().__init__()
        self.body, self.head = nn.Sequential(nn.Linear(inputs, 64), Encoder(frames, 64, 4)), nn.Linear(64, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x).mean(1))


class Skelter(nn.Sequential):
    def __init__(self, frames: int, inputs: int, classes: int) -> None:
        halves = Encoder(frames, 256, 2), Encoder(frames, 256, 2)
        super().__init__(nn.Linear(inputs, 256), *halves, nn.Linear(256, inputs))


class Conv1D(nn.Module):
    def __init__(self, frames: int, inputs: int, classes: int) -> None:
        super().__init__()
        pairs = pairwise((inputs, 32, 64, 128))
        blocks = (nn.Sequential(nn.Conv1d(a, b, 3, padding=1), nn.ReLU(), nn.MaxPool1d(2)) for a, b in pairs)
        self.body, self.head = nn.Sequential(*blocks), nn.Linear(128, classes)

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x.mT).mean(2))


class LSTM(nn.Module):
    def __init__(self, frames: int, inputs: int, classes: int) -> None:
        super().__init__()
        self.body = nn.LSTM(inputs, frames, 2, batch_first=True)
        self.head = nn.Sequential(nn.Linear(frames, frames), nn.ReLU(), nn.Linear(frames, classes))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x)[0][:, -1])


def train(task: Task, data: Data) -> dict[str, float]:
    """Its accuracy per window on the original test set, and when its loop began and ended."""
    device = "cuda" if torch.cuda.is_available() else "cpu"
    torch.manual_seed(task.seed)
    torch.set_num_threads(1)
    x, y = (torch.tensor(array, device=device) for array in data[:2])
    network = {"transformer": Transformer, "conv1d": Conv1D, "lstm": LSTM, "skelter": Skelter}[task.model]
    model = network(x.shape[1], 3 * x.shape[2], data.classes).to(device)
    optimiser = torch.optim.Adam(model.parameters(), RATE, fused=True)
    windows, angles = (torch.tensor(array, device=device) for array in batches(task))
    cos, sin, zero = angles.cos(), angles.sin(), torch.zeros_like(angles)
    turns = torch.stack([cos, sin, zero, -sin, cos, zero, zero, zero, zero + 1], -1).unflatten(-1, (3, 3))
    for step in range(task.steps):
        batch = (x[windows[step]].flatten(1, 2) @ turns[step]).view(len(turns[step]), x.shape[1], -1)
        if task.model == "skelter":
            loss = 0.5 * (model(batch) - batch).square().sum((1, 2)).mean()
        else:
            loss = nn.functional.cross_entropy(model(batch), y[windows[step]])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        if not step:  # the first step loads libraries
            loss.item()
            began = time.time()
    if task.model == "skelter":  # which is only timed
        loss.item()
        return {"began": began, "ended": time.time()}
    with torch.no_grad():
        accuracy = (model.eval()(x[task.test].flatten(2)).argmax(1) == y[task.test]).float().mean().item()
    return {"accuracy": accuracy, "began": began, "ended": time.time()}
