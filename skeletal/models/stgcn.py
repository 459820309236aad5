"""ST-GCN (Yan, Xiong and Lin 2018): graph convolutions over the bones, each followed by one over time."""

import numpy as np
import torch
from torch import Tensor, nn

from skeletal.data.layouts import Layout
from skeletal.models.base import Classifier, Shape
from skeletal.models.layers import Dropout


def partitions(layout: Layout) -> Tensor:
    """(3, joints, joints): each joint itself, its neighbours nearer the body's centre, and those further from it."""
    count = len(layout.joints)
    linked = np.eye(count, dtype=bool)
    for a, b in layout.bones:
        linked[a, b] = linked[b, a] = True
    hops = np.full(count, count)
    hops[[joint for joint, _ in layout.recipe("spine") or ()]] = 0
    for _ in range(count):
        hops = np.minimum(hops, np.where(linked, hops + 1, count).min(1))
    side = np.sign(hops[:, None] - hops[None, :])
    return torch.tensor(np.stack([linked * (side == k) for k in (0, -1, 1)]) / linked.sum(0), dtype=torch.float32)


class GraphBlock(nn.Module):
    """Over (batch, channels, frames, joints)."""

    def __init__(self, inputs: int, outputs: int, stride: int, kernel: int, joints: int, dropout: float) -> None:
        super().__init__()
        self.importance = nn.Parameter(torch.ones(3, joints, joints))
        self.spatial = nn.Conv2d(inputs, 3 * outputs, 1)
        temporal = nn.Conv2d(outputs, outputs, (kernel, 1), (stride, 1), (kernel // 2, 0), bias=False)
        self.temporal = nn.Sequential(
            nn.BatchNorm2d(outputs), nn.ReLU(), temporal, nn.BatchNorm2d(outputs), Dropout(dropout)
        )
        resize = nn.Conv2d(inputs, outputs, 1, (stride, 1), bias=False), nn.BatchNorm2d(outputs)
        self.residual = None if inputs == 3 else nn.Identity() if inputs == outputs else nn.Sequential(*resize)

    def forward(self, x: Tensor, graph: Tensor) -> Tensor:
        y = torch.einsum("bkctv,kvw->bctw", self.spatial(x).unflatten(1, (3, -1)), graph * self.importance)
        return (self.temporal(y) + (self.residual(x) if self.residual else 0)).relu()


class STGCN(Classifier):
    """The width doubles and the frames halve after 40% and 70% of the `layers`. `kernel` is over time, and odd."""

    revision = 1
    packs = False
    graph: Tensor

    def __init__(self, shape: Shape, dropout: float, *, width: int = 64, layers: int = 10, kernel: int = 9) -> None:
        super().__init__()
        if kernel % 2 == 0:
            raise ValueError("its kernel must be odd")
        widths = [3, *(width << (10 * k >= 4 * layers) + (10 * k >= 7 * layers) for k in range(layers))]
        self.register_buffer("graph", partitions(shape.layout), persistent=False)
        self.norm = nn.BatchNorm1d(shape.coordinates)
        self.blocks = nn.ModuleList(
            GraphBlock(
                widths[k], widths[k + 1], 2 if k and widths[k + 1] > widths[k] else 1, kernel, shape.joints, dropout
            )
            for k in range(layers)
        )
        self.head = nn.Linear(widths[-1], shape.classes)
        self.uses_per_frame = shape.joints / 3

    def features(self, windows: Tensor) -> Tensor:
        x = self.norm(windows.flatten(2).mT).unflatten(1, (-1, 3)).permute(0, 2, 3, 1)
        for block in self.blocks:
            x = block(x, self.graph)
        return x.mean((2, 3))
