"""The field's models in their usual form: channels first, a module for each branch, and a DataLoader that augments
clip by clip in NumPy. Each has as many weights as skelopt's."""

import time
from itertools import pairwise

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor, nn
from torch.utils.data import DataLoader, Dataset, RandomSampler

from benchmarks.peers.work import Data

WIDTHS = [3, 64, 64, 64, 64, 128, 128, 128, 256, 256, 256]


def normed(inputs: int, outputs: int, kernel: int = 1, stride: int = 1, dilation: int = 1) -> nn.Sequential:
    padding = (dilation * (kernel // 2), 0)
    convolution = nn.Conv2d(inputs, outputs, (kernel, 1), (stride, 1), padding, (dilation, 1))
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs))


class Branches(nn.Module):
    def __init__(self, width: int, kernel: int, dilations: tuple[int, ...], stride: int) -> None:
        super().__init__()
        share = width // (len(dilations) + 2)
        sizes = [width - share * (len(dilations) + 1), *[share] * len(dilations)]
        lasts = [normed(own, own, kernel, stride, one) for own, one in zip(sizes, dilations, strict=False)]
        lasts.append(nn.Sequential(nn.MaxPool2d((3, 1), (stride, 1), (1, 0)), nn.BatchNorm2d(share)))
        pairs = zip(sizes, lasts, strict=True)
        self.branches = nn.ModuleList(nn.Sequential(normed(width, own), nn.ReLU(True), last) for own, last in pairs)
        self.branches.append(normed(width, share, 1, stride))

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat([branch(x) for branch in self.branches], 1)


class LearntGraph(nn.Module):
    def __init__(self, inputs: int, outputs: int, joints: int) -> None:
        super().__init__()
        self.graph, self.values = (
            nn.Parameter(torch.rand(3, joints, joints) / joints),
            nn.Conv2d(inputs, 3 * outputs, 1),
        )

    def forward(self, x: Tensor) -> Tensor:
        return torch.einsum("nkctv,kvw->nctw", self.values(x).unflatten(1, (3, -1)), self.graph).contiguous()


class RefinedGraph(nn.Module):
    def __init__(self, inputs: int, outputs: int, joints: int) -> None:
        super().__init__()
        self.graph, self.alpha = nn.Parameter(torch.rand(3, joints, joints) / joints), nn.Parameter(torch.zeros(1))
        few = max(inputs // 8, 8)
        sizes = (inputs, few), (inputs, few), (inputs, outputs), (few, outputs)
        self.maps = nn.ModuleList(nn.ModuleList(nn.Conv2d(*own, 1) for own in sizes) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        total = 0
        for graph, (to, of, values, lift) in zip(self.graph, self.maps, strict=True):
            refined = lift((to(x).mean(2)[..., None] - of(x).mean(2)[:, :, None]).tanh()) * self.alpha + graph
            total = total + torch.einsum("ncuv,nctv->nctu", refined, values(x))
        return total


class Block(nn.Module):
    def __init__(self, model: str, inputs: int, outputs: int, joints: int) -> None:
        super().__init__()
        first, stride = inputs == 3, 1 + (3 < inputs < outputs)
        graph = (RefinedGraph if model == "ctrgcn" else LearntGraph)(inputs, outputs, joints)
        self.spatial = nn.Sequential(graph, nn.BatchNorm2d(outputs))
        self.inner = nn.Identity() if inputs == outputs else normed(inputs, outputs)
        self.outer = None if first else nn.Identity() if stride == 1 else normed(inputs, outputs, 1, stride)
        if model == "ctrgcn":
            self.temporal: nn.Module = Branches(outputs, 5, (1, 2), stride)
        else:
            branches = Branches(outputs, 3, (1, 2, 3, 4), stride)
            self.temporal = nn.Sequential(branches, nn.ReLU(True), normed(outputs, outputs))

    def forward(self, x: Tensor) -> Tensor:
        y = self.temporal((self.spatial(x) + self.inner(x)).relu_())
        return (y if self.outer is None else y + self.outer(x)).relu()


class GraphNetwork(nn.Module):
    def __init__(self, model: str, joints: int, classes: int) -> None:
        super().__init__()
        self.norm, self.head = nn.BatchNorm1d(3 * joints), nn.Linear(WIDTHS[-1], classes)
        self.blocks = nn.Sequential(*(Block(model, *pair, joints) for pair in pairwise(WIDTHS)))

    def forward(self, x: Tensor) -> Tensor:
        x = self.norm(x.flatten(2).mT).unflatten(1, (-1, 3)).permute(0, 2, 3, 1).contiguous()
        return self.head(self.blocks(x).mean((2, 3)))


class TCN(nn.Module):
    def __init__(self, model: str, joints: int, classes: int) -> None:
        super().__init__()
        sizes = (3 * joints, 96, 1, 1), (96, 96, 3, 1), (96, 96, 3, 2), (96, 96, 3, 1), (96, 192, 3, 2)
        layers = ((nn.Conv1d(*own, own[2] // 2, bias=False), nn.BatchNorm1d(own[1]), nn.ReLU(True)) for own in sizes)
        self.body = nn.Sequential(nn.BatchNorm1d(3 * joints, affine=False), *(one for three in layers for one in three))
        self.head = nn.Sequential(nn.Dropout(0.3), nn.Linear(192, classes))

    def forward(self, x: Tensor) -> Tensor:
        return self.head(self.body(x.flatten(2).mT).amax(2))


class Clips(Dataset):
    """A random part of a clip, resized, turned and scaled."""

    def __init__(self, data: Data) -> None:
        self.data = data

    def __len__(self) -> int:
        return len(self.data.labels)

    def __getitem__(self, number: int) -> tuple[np.ndarray, int]:
        clip, random = self.data.positions[number], np.random
        times = np.linspace(*(random.uniform((0, 0.85), (0.15, 1)) * (len(clip) - 1)), len(clip))
        before, share = np.minimum(times.astype(int), len(clip) - 2), (times % 1)[:, None, None]
        turn = Rotation.from_euler("xyz", random.uniform(-0.3, 0.3, 3)).as_matrix() * random.uniform(0.9, 1.1)
        clip = (1 - share) * clip[before] + share * clip[before + 1]
        return (clip.reshape(-1, 3) @ turn).reshape(clip.shape).astype("f4"), self.data.labels[number]


def network(model: str, data: Data) -> nn.Module:
    return (TCN if model == "tcn" else GraphNetwork)(model, data.positions.shape[2], data.classes)


def seconds_per_clip(model: str, data: Data, batch: int, seconds: float) -> float:
    """In fp32, with PyTorch's defaults. On a GPU four more processes load."""
    on_gpu = torch.cuda.is_available()
    own = network(model, data).to(device := "cuda" if on_gpu else "cpu")
    sgd = torch.optim.SGD(own.parameters(), 0.01, 0.9, weight_decay=4e-4, nesterov=True)
    optimiser = torch.optim.AdamW(own.parameters()) if model == "tcn" else sgd
    order = RandomSampler(clips := Clips(data), replacement=True, num_samples=10**9)
    loading = {"num_workers": 4, "pin_memory": True, "multiprocessing_context": "fork"} if on_gpu else {}
    ends = []
    for x, y in DataLoader(clips, batch, sampler=order, **loading):
        loss = nn.functional.cross_entropy(own(x.to(device, non_blocking=True)), y.to(device, non_blocking=True))
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        loss.item()  # for the log
        ends.append(time.perf_counter())
        if len(ends) > 3 and ends[-1] - ends[0] > seconds:
            break
    return float(np.median(np.diff(ends))) / batch
