"""What the steps of one stretch read and write, in device buffers that a captured graph can keep pointing at.

Everything that differs between members or steps passes through here as data, so one program serves them all.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from skeletal.keys import derive
from skeletal.settings import CONDITIONS
from skeletal.training.member import Member
from skeletal.training.optimizer import COEFFICIENTS, coefficients
from skeletal.training.resident import Resident
from skeletal.transforms.rotation import Bearings
from skeletal.transforms.viewpoint import angle_keys, condition_rotations

MAX_STRETCH, MAX_SAMPLES = 2048, 2**21


class Feed(NamedTuple):
    """Each tensor leads with (slots, steps)."""

    windows: Tensor  # (..., batch) places in the resident data
    rotations: Tensor  # (..., batch, 3, 3)
    keys: Tensor
    coefficients: Tensor  # (..., COEFFICIENTS)
    log: Tensor  # (..., terms), written by the steps

    @classmethod
    def empty(cls, slots: int, batch: int, terms: int, data: Resident) -> "Feed":
        # A multiple of four, so that every slot's part of a buffer is aligned as compiled code expects.
        steps = max(min(MAX_STRETCH, min(MAX_SAMPLES, data.most_samples) // (slots * batch)) // 4 * 4, 4)

        def zeros(*shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
            return torch.zeros(slots, steps, *shape, dtype=dtype, device=data.device)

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
        angles = angle_keys(key[..., None], windows, copies)
        self.windows[:, :steps] = data.places(samples[0], windows)
        self.rotations[:, :steps] = condition_rotations(condition[..., None], stance, copies > 0, angles)
        self.keys[:, :steps] = derive(key, "step", first + torch.arange(steps, device=device))
        self.coefficients[:, :steps] = torch.from_numpy(numbers)
