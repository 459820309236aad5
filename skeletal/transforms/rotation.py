"""Rotations of whole windows."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from skeletal.data.layouts import Layout

LANDMARKS = ("left_hip", "right_hip", "neck")


class Bearings(NamedTuple):
    """How the person stands in each window's first frame."""

    heading: Tensor  # (...,) the angle about z by which they are turned from the camera
    spine: Tensor  # (..., 3) the unit vector from between the hips to the neck


def vertical(like: Tensor) -> Tensor:
    """The z axis, with shape (*like.shape, 3)."""
    return torch.eye(3, device=like.device)[2].expand(*like.shape, 3)


def bearings(windows: Tensor, layout: Layout) -> Bearings:
    """Of windows (..., frames, joints, 3). Facing the camera at +y, a person has the right hip toward +x."""
    if not all(map(layout.recipe, LANDMARKS)):  # conditions that need them are refused for such a layout
        return Bearings(heading := torch.zeros_like(windows[..., 0, 0, 0]), vertical(heading))
    left, right, neck = (layout.locate(name, windows[..., 0, :, :]) for name in LANDMARKS)
    across, spine = right - left, neck - (left + right) / 2
    heading, length = torch.atan2(across[..., 1], across[..., 0]), spine.norm(dim=-1, keepdim=True)
    return Bearings(heading, torch.where(length > 0, functional.normalize(spine, dim=-1), vertical(heading)))


def about(axis: Tensor, angle: Tensor) -> Tensor:
    """Matrices (..., 3, 3) that turn counter-clockwise by `angle` (...,) about the unit `axis` (..., 3)."""
    identity = torch.eye(3, device=axis.device)
    cross = torch.linalg.cross(identity.expand(*axis.shape, 3), axis[..., None, :])
    sin, cos = angle.sin()[..., None, None], angle.cos()[..., None, None]
    return cos * identity + sin * cross + (1 - cos) * axis[..., :, None] * axis[..., None, :]


def rotate(windows: Tensor, matrices: Tensor) -> Tensor:
    """Windows (..., frames, joints, 3), each turned by its matrix (..., 3, 3)."""
    if not windows.is_cuda:
        # A product only three columns wide is slow there, so a block-diagonal matrix turns a few joints at once.
        # It is transposed last, because PyTorch 2.11 cannot compile a transposed read of gathered matrices.
        together = next(count for count in (4, 5, 3, 2, 1) if windows.shape[-3] * windows.shape[-2] % count == 0)
        blocks = torch.eye(together)[:, None, :, None] * matrices[..., None, :, None, :]
        with torch.autocast("cpu", enabled=False):
            rows = windows.flatten(-3).unflatten(-1, (-1, 3 * together))
            return (rows @ blocks.flatten(-4, -3).flatten(-2).mT).reshape(windows.shape)
    # Elementwise, this fuses with the gather before it and the cast after it.
    x, y, z = (windows[..., k, None] * matrices[..., None, None, :, k] for k in range(3))
    return x + y + z
