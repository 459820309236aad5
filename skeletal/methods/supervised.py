"""A classifier trained by cross-entropy."""

import torch
from torch import Tensor

from skeletal.methods.base import Batch, Method
from skeletal.models import Shape, build_model
from skeletal.settings import Settings


class Supervised(Method):
    revision = 1
    terms = ("loss", "accuracy")
    smoothing: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.model = build_model(settings, shape)
        self.register_buffer("smoothing", torch.tensor(settings.label_smoothing), persistent=False)

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        log_p = self.model(batch.windows).float().log_softmax(-1)
        correct = batch.labels[:, None] == torch.arange(log_p.shape[-1], device=log_p.device)
        target = correct * (1 - self.smoothing) + self.smoothing / log_p.shape[-1]
        return -(target * log_p).sum(-1).mean(), (log_p.argmax(-1) == batch.labels).float().mean()

    def features(self, windows: Tensor) -> Tensor:
        return self.model.features(windows)

    def probabilities(self, windows: Tensor) -> Tensor:
        return self.model(windows).softmax(-1)
