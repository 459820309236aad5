"""Test sets: the held-out windows under a viewpoint or a corruption."""

import torch
from torch import Tensor

from skeletal.data.layouts import Layout
from skeletal.keys import derive
from skeletal.transforms.corruption import Corruption
from skeletal.transforms.rotation import bearings, rotate
from skeletal.transforms.viewpoint import T0, T1, T2, condition_rotations

# Each of the viewpoint paper's test sets shows the windows as one of its conditions would.
VIEWS = {"original": T0, "view-normalized": T1, "rotated": T2}


def as_test_set(name: str, windows: Tensor, numbers: Tensor, layout: Layout, split_seed: int) -> Tensor:
    """Windows (n, frames, joints, 3) in a test set. Draws follow from their `numbers` (n,) in the dataset."""
    if name not in VIEWS:  # every strength meets the same draws
        return Corruption(name, layout).to(windows.device)(windows, derive(split_seed, "test", numbers))
    condition, keys = torch.full_like(numbers, VIEWS[name]), derive(split_seed, "test", name, numbers)
    return rotate(windows, condition_rotations(condition, bearings(windows, layout), numbers >= 0, keys))
