"""SKELTER's seven perturbations and two alterations (section 3.2).

Each takes windows (batch, frames, joints, 3), uniform draws (batch, DRAWS) and a strength per window: a multiple
of the paper's, at which 0 changes nothing. Strengths are data, so trials with different ones share a pack.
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
DRAWS = 9


def _each(values: Tensor) -> Tensor:
    return values[:, None, None, None]


def _one_of(draw: Tensor, count: int) -> Tensor:
    """(batch, count), true in one place of each row."""
    return (draw * count).long()[:, None] == torch.arange(count, device=draw.device)


def gaussian_noise(x: Tensor, noise: Tensor, strength: Tensor) -> Tensor:
    return x + NOISE * _each(strength) * noise


def joint_outlier(x: Tensor, draws: Tensor, strength: Tensor) -> Tensor:
    offset = OUTLIER * strength[:, None] * (2 * draws[:, 1:4] - 1)
    return x + _one_of(draws[:, 0], x.shape[2])[:, None, :, None] * offset[:, None, None, :]


def joint_removal(x: Tensor, draws: Tensor, strength: Tensor, order: Tensor, shares: Tensor) -> Tensor:
    """Some joints are 0 for one stretch of frames: the first by `order` (batch, joints), between two `shares`."""
    frames, joints = x.shape[1:3]
    length = ((1 - draws[:, 0]) * (REMOVED_FRAMES * strength * frames).clamp(max=frames).floor()).ceil()
    start, time = (draws[:, 1] * (frames - length + 1)).floor(), torch.arange(frames, device=x.device)
    during = (time >= start[:, None]) & (time < (start + length)[:, None])
    least, most = (shares * joints).round().unbind(1)
    count = least + (draws[:, 2] * (most - least + 1)).floor()
    chosen = (order[:, :, None] > order[:, None, :]).sum(2) < count[:, None]
    return torch.where((during[:, :, None] & chosen[:, None, :])[..., None], 0, x)


def removal(x: Tensor, draws: Tensor, strength: Tensor, parts: Tensor) -> Tensor:
    """One of `parts` (parts, joints or 1, 3 or 1) is 0 throughout: a limb for LR, an axis for AR."""
    chosen = parts[(draws[:, 0] * len(parts)).long()]
    return torch.where(chosen[:, None] & _each(draws[:, 1] < strength), 0, x)


def shear(x: Tensor, draws: Tensor, strength: Tensor) -> Tensor:
    """Equation 1."""
    identity = torch.eye(3, device=x.device)
    return rotate(x, identity + SHEAR * strength[:, None, None] * (2 * draws.view(-1, 3, 3) - 1) * (1 - identity))


def subtract(x: Tensor, draws: Tensor, strength: Tensor) -> Tensor:
    """A random joint becomes the origin, in every frame."""
    root = (x * _one_of(draws[:, 0], x.shape[2])[:, None, :, None]).sum(2, keepdim=True)
    return torch.where(_each(draws[:, 1] < strength), x - root, x)


def rotation(x: Tensor, draws: Tensor, strength: Tensor) -> Tensor:
    """Equation 2: about x and y within 30 degrees, then about z all round. The first three draws give the angles."""
    reach = torch.stack([TILT * strength, TILT * strength, math.pi * strength.clamp(max=1)], 1)
    turns = about(torch.eye(3, device=x.device).expand(len(x), 3, 3), (2 * draws[:, :3] - 1) * reach)
    # Turning the three unit vectors gives the product's columns.
    return rotate(x, rotate(rotate(turns[:, :1].mT, turns[:, 1]), turns[:, 2])[:, 0].mT)


def reversed_motion(x: Tensor, draws: Tensor, strength: Tensor) -> Tensor:
    return torch.where(_each(draws[:, 0] < REVERSED * strength), x.flip(1), x)


_PLAIN = {"RM": reversed_motion, "ROT": rotation, "SHR": shear, "SUB": subtract, "JO": joint_outlier}


class Corruption(nn.Module):
    """A mixture, held in buffers. `kinds` are those that the program contains; by default the mixture's own."""

    table: Tensor  # per choice: a strength per kind, then JR's two shares
    choices: Tensor
    limbs: Tensor
    axes: Tensor

    def __init__(self, text: str | None, layout: Layout, kinds: Collection[str] | None = None) -> None:
        super().__init__()
        mixture, table = parse(text), [[0.0] * (len(KINDS) + 2) for _ in range(MOST_CHOICES)]
        for row, choice in zip(table, mixture, strict=False):
            for term in choice:
                row[KINDS.index(term.kind)] = term.strength
                row[-2:] = term.joints if term.kind == "JR" else row[-2:]
        own = {term.kind for choice in mixture for term in choice}
        self.flat, self.kinds = layout.flat, [kind for kind in KINDS if kind in (own if kinds is None else kinds)]
        limbs = [[[joint in limb] for joint in range(len(layout.joints))] for limb in layout.limbs.values() or [()]]
        axes = [[[axis == other for other in range(3)]] for axis in ((0, 2) if layout.flat else (0, 1, 2))]
        for name, value in {"table": table, "choices": float(len(mixture)), "limbs": limbs, "axes": axes}.items():
            self.register_buffer(name, torch.tensor(value) if self.kinds else None, persistent=False)

    def forward(self, x: Tensor, keys: Tensor) -> Tensor:
        """`keys` has one per window."""
        if not self.kinds:
            return x
        # All from one hash, since each further one is dozens of operations to compile.
        choice, *draws = uniform(keys, (1 + len(KINDS), DRAWS)).unbind(1)
        row = self.table[(choice[:, 0] * self.choices).long()]
        for kind in self.kinds:
            own, strength = draws[KINDS.index(kind)], row[:, KINDS.index(kind)]
            if kind == "GN":
                x = gaussian_noise(x, normal(derive(keys, kind), x.shape[1:]), strength)
            elif kind == "JR":
                x = joint_removal(x, own, strength, uniform(derive(keys, kind), x.shape[2:3]), row[:, -2:])
            elif kind in ("LR", "AR"):
                x = removal(x, own, strength, self.limbs if kind == "LR" else self.axes)
            else:
                x = _PLAIN[kind](x, own, strength)
        return x * (torch.arange(3, device=x.device) != 1) if self.flat else x  # 2D data must not be given a depth
