"""What the steps of one stretch read and write, in device buffers that a captured graph can keep pointing at.

Everything that differs between members or steps passes through here as data, so one program serves them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skeletal.data.windows import Windows
from skeletal.keys import derive
from skeletal.settings import CONDITIONS
from skeletal.training.member import Member
from skeletal.training.optimizer import COEFFICIENTS, coefficients
from skeletal.transforms.rotation import Bearings, bearings
from skeletal.transforms.viewpoint import condition_rotations

MAX_STRETCH, MAX_SAMPLES = 2048, 2**21


class Resident(NamedTuple):
    """The dataset on the device. Rotated copies are never stored."""

    positions: Tensor  # (windows, frames, joints, 3)
    labels: Tensor
    stance: Bearings

    @classmethod
    def of(cls, windows: Windows, device: torch.device) -> "Resident":
        positions = torch.tensor(windows.positions, device=device)
        return cls(positions, torch.tensor(windows.labels, device=device), bearings(positions, windows.layout))


class Feed(NamedTuple):
    """Each tensor leads with (slots, steps)."""

    windows: Tensor  # (..., batch) window numbers
    rotations: Tensor  # (..., batch, 3, 3)
    keys: Tensor
    coefficients: Tensor  # (..., COEFFICIENTS)
    log: Tensor  # (..., terms), written by the steps

    @classmethod
    def empty(cls, slots: int, batch: int, terms: int, device: torch.device) -> "Feed":
        steps = max(min(MAX_STRETCH, MAX_SAMPLES // (slots * batch)), 4)

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(slots, steps, *shape, dtype=dtype, device=device)

        whole = torch.int64
        return cls(zeros(batch, dtype=whole), zeros(batch, 3, 3), zeros(dtype=whole), zeros(COEFFICIENTS), zeros(terms))

    @property
    def capacity(self) -> int:
        return self.keys.shape[1]

    def of_slots(self, slots: slice) -> "Feed":
        return Feed(*(tensor[slots] for tensor in self))

    def fill(self, members: Sequence[Member | None], steps: int, data: Resident) -> None:
        """Writes the members' next steps. An empty slot gets window 0 and a rate of 0."""
        slots, _, batch = self.windows.shape
        samples, numbers = np.zeros((2, slots, steps, batch), np.int32), np.zeros((slots, steps, COEFFICIENTS), "f4")
        facts = np.zeros((slots, 3), np.int64)
        for slot, member in enumerate(members):
            if member:
                settings = member.trial.settings
                samples[0, slot], samples[1, slot] = member.shuffler.take(member.step, steps)
                numbers[slot] = coefficients(settings, member.step + np.arange(steps), member.steps)
                facts[slot] = CONDITIONS.index(settings.condition), member.key, member.step
        device = self.keys.device
        windows, copies = torch.from_numpy(samples).to(device).long()
        condition, key, first = torch.from_numpy(facts).to(device)[:, :, None].unbind(1)
        stance = Bearings(*(part[windows] for part in data.stance))
        angle_keys = derive(key[..., None], "angle", windows, copies)
        self.windows[:, :steps] = windows
        self.rotations[:, :steps] = condition_rotations(condition[..., None], stance, copies > 0, angle_keys)
        self.keys[:, :steps] = derive(key, "step", first + torch.arange(steps, device=device))
        self.coefficients[:, :steps] = torch.from_numpy(numbers)
