"""A classifier trained by cross-entropy."""

import torch
from torch import Tensor

from skeletal.methods.base import Batch, Method
from skeletal.models import Shape
from skeletal.settings import Settings


def cross_entropy(logits: Tensor, labels: Tensor, smoothing: Tensor | float = 0.0) -> tuple[Tensor, Tensor]:
    """The mean loss and the accuracy. PyTorch's own takes its smoothing as a constant, not per member."""
    log_p = logits.float().log_softmax(-1)
    correct = labels[..., None] == torch.arange(log_p.shape[-1], device=log_p.device)
    target = correct * (1 - smoothing) + smoothing / log_p.shape[-1]
    return -(target * log_p).sum(-1).mean(), (log_p.argmax(-1) == labels).float().mean()


class Supervised(Method):
    revision = 1
    terms = ("loss", "accuracy")
    smoothing: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.register_buffer("smoothing", torch.tensor(float(settings.label_smoothing)), persistent=False)

    @classmethod
    def heeds(cls, settings: Settings) -> set[str]:
        return {"label_smoothing"}

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        return cross_entropy(self.model(self.shown(batch.windows, batch.key)), batch.labels, self.smoothing)

    def probabilities(self, windows: Tensor) -> Tensor:
        return self.model(windows).softmax(-1)
