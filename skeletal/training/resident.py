"""The dataset on the device. Rotated copies are never stored."""

import sys
import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from skeletal.data.windows import Windows
from skeletal.transforms.rotation import Bearings, bearings

RESIDENT_SHARE = 0.15  # of a GPU's memory, which several workers and their packs share
STAGING_BYTES = 2**28


def room_on(device: torch.device) -> float:
    """Bytes of data that a pack may keep there."""
    return RESIDENT_SHARE * torch.cuda.get_device_properties(device).total_memory if device.type == "cuda" else np.inf


class Resident:
    """A dataset that does not fit stays on the host, and the windows of each stretch are staged on the device."""

    def __init__(self, windows: Windows, device: torch.device, samples_per_step: int = 1) -> None:
        with warnings.catch_warnings(action="ignore"):  # a node's workers share one read-only copy
            self.all = torch.from_numpy(windows.positions), torch.from_numpy(windows.labels)
        self.device, self.staged = device, windows.positions.nbytes > room_on(device)
        self.stance = Bearings(*(part.to(device) for part in bearings(self.all[0], windows.layout)))
        if self.staged:
            fitting = int(min(STAGING_BYTES, room_on(device)) // windows.positions[0].nbytes)
            self.most_samples = max(fitting, 4 * samples_per_step)
            self.positions, self.labels = (
                t.new_zeros(self.most_samples, *t.shape[1:], device=device) for t in self.all
            )
        else:
            self.most_samples = sys.maxsize
            self.positions, self.labels = (tensor.to(device) for tensor in self.all)

    def places(self, numbers: NDArray[np.int32], on_device: Tensor) -> Tensor:
        """Where in `positions` these windows lie, once this call has staged them if need be."""
        if not self.staged:
            return on_device
        needed, places = torch.from_numpy(numbers).unique(return_inverse=True)
        for stage, whole in zip((self.positions, self.labels), self.all, strict=True):
            stage[: len(needed)] = whole.index_select(0, needed)
        return places.to(self.device)
