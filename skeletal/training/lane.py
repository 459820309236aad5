"""A lane is some slots of a pack that step as one program: all of them under vmap, or else one each."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import torch

from skeletal.code.generators import Generators
from skeletal.kernels import cpu_swaps
from skeletal.keys import derive
from skeletal.training.cuda import Replay, rehearse
from skeletal.training.feed import Feed
from skeletal.training.member import Member
from skeletal.training.resident import Resident
from skeletal.training.state import State
from skeletal.training.step import Operands, Step


class Lane:
    def __init__(self, step: Step, feed: Feed, data: Resident) -> None:
        self.device, self.terms = feed.keys.device, step.terms
        self.state = State.like(step.method, len(feed.keys), self.device)
        self.cursor = torch.zeros(1, dtype=torch.int64, device=self.device)
        self.operands = Operands(self.state, feed, self.cursor, data.pieces, data.labels)
        self.program: Callable[[Operands], None] = step
        self.replay: Replay | None = None
        # For modules that draw from PyTorch's own generator. vmap refuses those, so such a lane has one member.
        self.generators = Generators(0, self.device)

    def try_step(self) -> None:
        """One step on whatever the feed holds, to learn whether the program runs. Members are loaded after it."""
        self.cursor.zero_()
        self.run(1)

    def rehearse_capture(self) -> None:
        self.cursor.zero_()
        with self.generators.active():
            rehearse(partial(self.program, self.operands))

    def capture(self) -> None:
        self.cursor.zero_()
        with self.generators.active():
            self.replay = Replay(partial(self.program, self.operands), self.device)

    def generator_states(self) -> dict[str, Any]:
        """In one form whether it is captured or not, so that a checkpoint suits both."""
        return self.generators.states | ({"cuda": self.replay.generator.get_state()} if self.replay else {})

    def _set_generators(self, states: dict[str, Any]) -> None:
        self.generators.states = states
        if self.replay and "cuda" in states:
            self.replay.generator.set_state(states["cuda"])

    def load(self, place: int, member: Member) -> None:
        self.state.load(place, member.method)
        self.generators = Generators(derive(member.key, "generator"), self.device)
        with self.generators.active():
            self._set_generators(self.generators.current())

    def unload(self, place: int, member: Member) -> None:
        self.state.unload(place, member.method.to(self.device))

    def save(self, place: int, member: Member) -> dict[str, Any] | None:
        """For a checkpoint. Batches and keyed draws follow from the step's number, so they need no state."""
        return {**self.state.of_member(place), "generators": self.generator_states()}

    def resume(self, place: int, member: Member, saved: Mapping[str, Any]) -> None:
        for name, tensor in self.state.of_member(place).items():
            tensor.copy_(saved[name])
        self._set_generators(saved["generators"])

    def run(self, steps: int) -> None:
        """Runs steps without a captured graph."""
        with self.generators.active(), cpu_swaps.numpy_on_one_thread():
            for _ in range(steps):
                self.program(self.operands)
