"""SKELTER's seven perturbations and two alterations (section 3.2).

Each takes windows (batch, frames, joints, 3), a key per window, and a strength per window: a multiple of the
paper's, at which 0 changes nothing. Strengths are data, so windows and trials with different ones share a batch.
"""

import math
from collections.abc import Collection

import torch
from torch import Tensor, nn

from skeletal.data.layouts import Layout
from skeletal.keys import derive
from skeletal.transforms.draws import normal, uniform
from skeletal.transforms.mixtures import KINDS, MOST_CHOICES, parse
from skeletal.transforms.rotation import about, rotate

NOISE, OUTLIER, SHEAR, REMOVED_FRAMES, REVERSED, TILT = 0.05, 1.0, 1.0, 0.25, 0.5, math.radians(30)


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _signed(keys: Tensor, *shape: int) -> Tensor:
    return 2 * uniform(keys, shape) - 1


def _happens(keys: Tensor, chance: Tensor) -> Tensor:
    return _each(uniform(derive(keys, "whether")) < chance)


def _one_of(keys: Tensor, count: int) -> Tensor:
    """(batch, count), true in one place of each row."""
    return (uniform(keys) * count).long()[:, None] == torch.arange(count, device=keys.device)


def _real_axes(x: Tensor, layout: Layout) -> Tensor:
    """(3,): 2D data has no depth, and must not be given one."""
    return torch.arange(3, device=x.device) != (1 if layout.flat else -1)


def gaussian_noise(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    return x + NOISE * _each(strength) * normal(keys, x.shape[1:]) * _real_axes(x, layout)


def joint_outlier(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    offset = OUTLIER * strength[:, None] * _signed(derive(keys, "offset"), 3) * _real_axes(x, layout)
    return x + _one_of(keys, x.shape[2])[:, None, :, None] * offset[:, None, None, :]


def joint_removal(x: Tensor, keys: Tensor, strength: Tensor, least: Tensor, most: Tensor) -> Tensor:
    """Some joints are 0 during one stretch of frames. `least` and `most` are shares of the joints."""
    frames, joints = x.shape[1:3]
    length, start, count = uniform(keys, (3,)).unbind(1)
    length = ((1 - length) * (REMOVED_FRAMES * strength * frames).clamp(max=frames).floor()).ceil()
    start, time = (start * (frames - length + 1)).floor(), torch.arange(frames, device=x.device)
    during = (time >= start[:, None]) & (time < (start + length)[:, None])
    least, most = (least * joints).round(), (most * joints).round()
    order = uniform(derive(keys, "joints"), (joints,))
    chosen = (order[:, :, None] > order[:, None, :]).sum(2) < (least + (count * (most - least + 1)).floor())[:, None]
    return torch.where((during[:, :, None] & chosen[:, None, :])[..., None], 0, x)


def limb_removal(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    joints, limbs = torch.arange(x.shape[2], device=x.device), _one_of(keys, len(layout.limbs))
    chosen = torch.zeros_like(x[:, 0, :, 0], dtype=torch.bool)
    for limb, own in enumerate(layout.limbs.values()):
        # From comparisons, since a tensor made from a list would be a copy from the host in every step.
        chosen = chosen | limbs[:, limb, None] & torch.stack([joints == joint for joint in own]).any(0)
    return torch.where(chosen[:, None, :, None] & _happens(keys, strength), 0, x)


def axis_removal(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    axis = (uniform(keys) * 2).long() * 2 if layout.flat else (uniform(keys) * 3).long()
    return torch.where((_each(axis) == torch.arange(3, device=x.device)) & _happens(keys, strength), 0, x)


def shear(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    """Equation 1."""
    identity = torch.eye(3, device=x.device)
    slant = SHEAR * strength[:, None, None] * _signed(keys, 3, 3) * (1 - identity) * _real_axes(x, layout)[:, None]
    return rotate(x, identity + slant)


def subtract(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    """A random joint becomes the origin, in every frame."""
    root = (x * _one_of(keys, x.shape[2])[:, None, :, None]).sum(2, keepdim=True)
    return torch.where(_happens(keys, strength), x - root, x)


def rotation_draws(keys: Tensor) -> Tensor:
    """(batch, 3): where in its range, from 0 to 1, the angle about each axis lies."""
    return uniform(keys, (3,))


def rotation(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    """Equation 2: about x and y within 30 degrees, then about z all round."""
    ranges = (TILT * strength, TILT * strength, math.pi * strength.clamp(max=1))
    for axis, draw, reach in zip(torch.eye(3, device=x.device), rotation_draws(keys).unbind(1), ranges, strict=True):
        x = rotate(x, about(axis.expand(len(x), 3), (2 * draw - 1) * reach))
    return x


def reversed_motion(x: Tensor, keys: Tensor, strength: Tensor, layout: Layout) -> Tensor:
    return torch.where(_happens(keys, REVERSED * strength), x.flip(1), x)


_PLAIN = {
    "RM": reversed_motion, "ROT": rotation, "SHR": shear, "SUB": subtract, "GN": gaussian_noise, "JO": joint_outlier,
    "LR": limb_removal, "AR": axis_removal,
}  # fmt: skip


class Corruption(nn.Module):
    """A mixture. Its strengths are buffers, so that trials with different mixtures can share a pack.

    `kinds` are those that the program holds; the default is the mixture's own.
    """

    table: Tensor  # per choice: a strength per kind, then JR's two shares
    choices: Tensor

    def __init__(self, text: str | None, layout: Layout, kinds: Collection[str] | None = None) -> None:
        super().__init__()
        mixture, table = parse(text), [[0.0] * (len(KINDS) + 2) for _ in range(MOST_CHOICES)]
        for row, choice in zip(table, mixture, strict=False):
            for term in choice:
                row[KINDS.index(term.kind)] = term.strength
                row[-2:] = term.joints if term.kind == "JR" else row[-2:]
        own = {term.kind for choice in mixture for term in choice}
        self.layout, self.kinds = layout, [kind for kind in KINDS if kind in (own if kinds is None else kinds)]
        self.register_buffer("table", torch.tensor(table), persistent=False)
        self.register_buffer("choices", torch.tensor(float(len(mixture))), persistent=False)

    def forward(self, x: Tensor, keys: Tensor) -> Tensor:
        if not self.kinds:
            return x
        *strengths, least, most = self.table[(uniform(derive(keys, "choice")) * self.choices).long()].unbind(1)
        for kind in self.kinds:
            arguments = x, derive(keys, kind), strengths[KINDS.index(kind)]
            x = joint_removal(*arguments, least, most) if kind == "JR" else _PLAIN[kind](*arguments, self.layout)
        return x
