"""The update of a whole pack. PyTorch's optimisers have a rate and step count per tensor, not per member."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skeletal.data.dataset import Floats, Ints
from skeletal.settings import Settings
from skeletal.training.schedule import learning_rates

BETAS, EPSILON, MOMENTUM = (0.9, 0.999), 1e-8, 0.9
COEFFICIENTS = 5


class Rule(NamedTuple):
    """The parts of the update that change the program, and so are shared by a pack."""

    sgd: bool
    clips: bool

    @classmethod
    def of(cls, settings: Settings) -> "Rule":
        return cls(settings.optimizer == "sgd", settings.grad_clip > 0)


def coefficients(settings: Settings, steps: Ints, total: int) -> Floats:
    """(steps, COEFFICIENTS): all that differs between members or steps, in the order that `update` unpacks."""
    rate = learning_rates(settings, steps, total)
    decoupled = settings.optimizer == "adamw"
    size = rate if settings.optimizer == "sgd" else rate / (1 - BETAS[0] ** (steps + 1))
    correction = 1 / np.sqrt(1 - BETAS[1] ** (steps + 1))
    shrink = 1 - rate * settings.weight_decay * decoupled
    columns = np.broadcast_arrays(size, correction, shrink, settings.weight_decay * (not decoupled), settings.grad_clip)
    with np.errstate(over="ignore"):
        return np.stack(columns, -1).astype(np.float32)


def update(rule: Rule, weights: Tensor, moments: tuple[Tensor, Tensor], gradient: Tensor, numbers: Tensor) -> None:
    """Steps `weights` and `moments` (members, parameters) in place; `numbers` is (members, COEFFICIENTS)."""
    size, correction, shrink, decay, limit = numbers[:, :, None].unbind(1)
    first, second = moments
    if rule.clips:
        gradient = gradient * (limit / (gradient.norm(dim=1, keepdim=True) + 1e-6)).clamp(max=1)
    gradient = torch.addcmul(gradient, weights, decay)
    if rule.sgd:
        direction = first.mul_(MOMENTUM).add_(gradient)
    else:
        first.lerp_(gradient, 1 - BETAS[0])
        second.mul_(BETAS[1]).addcmul_(gradient, gradient, value=1 - BETAS[1])
        direction = first / second.sqrt().mul_(correction).add_(EPSILON)
    weights.mul_(shrink).addcmul_(direction, size, value=-1)
