"""The viewpoint paper's training conditions, as one rotation per window."""

import math

import torch
from torch import Tensor

from skeletal.keys import derive
from skeletal.settings import CONDITIONS
from skeletal.transforms.draws import uniform
from skeletal.transforms.rotation import Bearings, about, vertical

T0, T1, T2, T3 = range(len(CONDITIONS))


def angle_keys(trial_key: Tensor | int, windows: Tensor, copies: Tensor | int) -> Tensor:
    """Each copy of each window has its own fixed angle."""
    return derive(trial_key, "angle", windows, copies)


def condition_rotations(condition: Tensor, stance: Bearings, is_copy: Tensor, keys: Tensor) -> Tensor:
    """Matrices (..., 3, 3). The condition is data, so trials under different ones share a pack.

    T1 turns every window to face the camera. T2 and T3 turn each copy by the angle that its key draws.
    """
    spin = torch.where(is_copy & (condition >= T2), 2 * math.pi * uniform(keys), 0)
    angle = torch.where(condition == T1, -stance.heading, spin)
    return about(torch.where((condition == T3)[..., None], stance.spine, vertical(angle)), angle)
