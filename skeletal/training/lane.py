"""A lane is some slots of a pack that step as one program: all of them under vmap, or else one each."""

from collections.abc import Callable
from functools import partial

import safetensors.torch
import torch

from skeletal.keys import derive
from skeletal.training.cuda import Replay
from skeletal.training.feed import Feed
from skeletal.training.member import Member
from skeletal.training.resident import Resident
from skeletal.training.state import State
from skeletal.training.step import Operands, Step


class Lane:
    def __init__(self, step: Step, feed: Feed, data: Resident) -> None:
        self.device = feed.keys.device
        self.state = State.like(step.method, len(feed.keys), self.device)
        self.cursor = torch.zeros(1, dtype=torch.int64, device=self.device)
        self.operands = Operands(self.state, feed, self.cursor, data.positions, data.labels)
        self.program: Callable[[Operands], None] = step
        self.replay: Replay | None = None
        # For modules that draw from PyTorch's own generator. vmap refuses those, so such a lane has one member.
        self.generator = torch.Generator()

    def try_step(self) -> None:
        """One step on whatever the feed holds, to learn whether the program runs. Members are loaded after it."""
        self.cursor.zero_()
        self.run(1)

    def capture(self) -> None:
        self.cursor.zero_()
        self.replay = Replay(partial(self.program, self.operands), self.device)
        self.generator = self.replay.generator

    def load(self, place: int, member: Member) -> None:
        self.state.load(place, member.method)
        self.generator.manual_seed(derive(member.key, "generator"))

    def save(self, place: int, member: Member) -> bytes:
        """A checkpoint. Batches and draws follow from the step's number, so they need no state."""
        tensors = self.state.of_member(place) | {
            "step": torch.tensor(member.step),
            "seconds": torch.tensor(member.seconds),
            "sums": torch.from_numpy(member.sums),
            f"generator.{self.generator.device.type}": self.generator.get_state(),
        }
        return safetensors.torch.save({name: tensor.to("cpu", copy=True) for name, tensor in tensors.items()})

    def resume(self, place: int, member: Member, checkpoint: bytes) -> None:
        saved = safetensors.torch.load(checkpoint)
        for name, tensor in self.state.of_member(place).items():
            tensor.copy_(saved[name])
        member.step, member.seconds, member.sums = int(saved["step"]), float(saved["seconds"]), saved["sums"].numpy()
        if (state := saved.get(f"generator.{self.generator.device.type}")) is not None:
            self.generator.set_state(state)

    def run(self, steps: int) -> None:
        """Runs steps without a captured graph."""
        with torch.random.fork_rng(devices=[]):
            torch.set_rng_state(self.generator.get_state())
            for _ in range(steps):
                self.program(self.operands)
            self.generator.set_state(torch.get_rng_state())
