"""AS-CAL: two reversed and sheared views of a window must agree, against a queue of other windows' keys."""

import copy

import torch
from torch import Tensor
from torch.nn import functional

from skeletal.methods.base import Batch, each
from skeletal.methods.probing import Probed
from skeletal.methods.supervised import cross_entropy
from skeletal.models import Shape
from skeletal.models.ascal import ContrastiveLSTM
from skeletal.settings import Settings
from skeletal.transforms.corruption import Corruption


def contrastive_loss(queries: Tensor, keys: Tensor, queue: Tensor, temperature: float) -> tuple[Tensor, Tensor]:
    """InfoNCE over unit vectors, and how often a query's own key is the nearest."""
    logits = torch.cat([(queries * keys).sum(1, keepdim=True), (queries @ queue.mT).float()], 1) / temperature
    return cross_entropy(logits, torch.zeros(len(queries), dtype=torch.int64, device=queries.device))


class MomentumContrast(Probed):
    revision = 1
    terms = ("loss", "key_accuracy")
    model: ContrastiveLSTM
    queue: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.key_encoder = copy.deepcopy(self.model).requires_grad_(False)
        self.view = Corruption("RM+SHR", shape.layout)
        queue = functional.normalize(torch.randn(self.model.queue, self.model.width), dim=1)
        self.register_buffer("queue", queue, persistent=False)

    def feature_width(self) -> int:
        return self.model.width

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        shown, momentum = self.shown(batch.windows, batch.key), self.model.momentum
        first, second = (self.view(shown, each(batch.key, purpose, shown)) for purpose in ("query", "key"))
        with torch.no_grad():
            for slow, fast in zip(self.key_encoder.parameters(), self.model.parameters(), strict=True):
                slow.mul_(momentum).add_((1 - momentum) * fast)
            keys, queue = functional.normalize(self.key_encoder.features(second), dim=1), self.queue.clone()
            self.queue.copy_(torch.cat([keys, queue])[: len(queue)])
        return contrastive_loss(functional.normalize(self.features(first), dim=1), keys, queue, self.model.temperature)
