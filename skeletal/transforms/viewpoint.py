"""The viewpoint paper's training conditions and test sets, as one rotation per window."""

import math

import torch
from torch import Tensor

from skeletal.data.layouts import Layout
from skeletal.keys import derive
from skeletal.settings import CONDITIONS
from skeletal.transforms.draws import uniform
from skeletal.transforms.rotation import Bearings, about, bearings, rotate, vertical

T0, T1, T2, T3 = range(len(CONDITIONS))
# Each test set shows the held-out windows as one of the conditions would.
TEST_CONDITIONS = {"original": T0, "view-normalized": T1, "rotated": T2}


def condition_rotations(condition: Tensor, stance: Bearings, is_copy: Tensor, keys: Tensor) -> Tensor:
    """Matrices (..., 3, 3). The condition is data, so trials under different ones share a pack.

    T1 turns every window to face the camera. T2 and T3 turn each copy by the angle that its key draws.
    """
    spin = torch.where(is_copy & (condition >= T2), 2 * math.pi * uniform(keys), 0)
    angle = torch.where(condition == T1, -stance.heading, spin)
    return about(torch.where((condition == T3)[..., None], stance.spine, vertical(angle)), angle)


def as_test_set(name: str, windows: Tensor, numbers: Tensor, layout: Layout, split_seed: int) -> Tensor:
    """Windows (n, frames, joints, 3) in a test set. Draws follow from their `numbers` (n,) in the dataset."""
    condition = torch.full_like(numbers, TEST_CONDITIONS[name])
    keys, everyone = derive(split_seed, "test", name, numbers), torch.ones_like(numbers, dtype=torch.bool)
    return rotate(windows, condition_rotations(condition, bearings(windows, layout), everyone, keys))
