"""A pack's lanes and their feed, put together under given tactics."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from skeletal.data.dataset import Floats
from skeletal.methods.base import Method
from skeletal.training import cuda
from skeletal.training.audit import audit
from skeletal.training.feed import Feed
from skeletal.training.lane import Lane
from skeletal.training.member import Member
from skeletal.training.plain import PlainLane
from skeletal.training.resident import Resident
from skeletal.training.step import Step
from skeletal.training.tactics import Tactics
from skeletal.training.trial import Trial

# Some mistakes do not show at the initial weights, so a few gentle steps come before the audited one.
AUDITED_STEP, AUDIT_RATE = 8, 1e-3


class Assembly:
    lanes: Sequence[Lane | PlainLane]
    method: Method  # gives the code of every lane's step

    def __init__(self, example: Trial, data: Resident) -> None:
        self.example, self.settings, self.data, self.device = example, example.settings, data, data.device

    def _lay_out(self, tactics: Tactics) -> None:
        self.tactics, self.width = tactics, tactics.slots if tactics.vmapped else 1
        self.feed = Feed.empty(tactics.slots, self.settings["batch_size"], self.method.chain, self.data)

    def _build(self, tactics: Tactics) -> None:
        self.lanes = self._fast = list[Lane]()  # the last attempt's memory is needed now
        self.step = Step(self.method, self.settings.make("optimizer"), tactics.bf16, tactics.vmapped, tactics.kernels)
        self._lay_out(tactics)
        feeds = (self.feed.of_slots(slice(k, k + self.width)) for k in range(0, tactics.slots, self.width))
        self._fast += [Lane(self.step, feed, self.data) for feed in feeds]
        self._fast[0].try_step()

    def audit(self) -> None:
        """Raises `Disagreement`. It overwrites what the lanes hold."""
        gentle = self.settings.but(epochs=None, steps=AUDITED_STEP + 1, lr=min(self.settings["lr"], AUDIT_RATE))
        members = self.seat(
            [replace(self.example, settings=gentle, seed=k, stop=None) for k in range(self.tactics.slots)]
        )
        for _ in range(AUDITED_STEP):
            self.advance(members, 1)
        self.feed.fill(members, 1, self.data)
        audit(self.step, self._fast, partial(self.run, self.lanes, 1))

    def seat(self, trials: Sequence[Trial]) -> list[Member]:
        """A trial for each slot, to try the program with."""
        members = [Member(trial, self.data.windows) for trial in trials]
        for slot, member in enumerate(members):
            self.lanes[slot // self.width].load(slot % self.width, member)
        return members

    def advance(self, members: Sequence[Member], steps: int) -> Floats:
        """The next steps of those that were seated."""
        self.feed.fill(members, steps, self.data)
        log = self.run(self.lanes, steps)
        for member in members:
            member.step += steps
        return log

    def run(self, lanes: Sequence[Lane | PlainLane], steps: int) -> Floats:
        """The feed's first steps. Returns their terms (slots, steps, terms)."""
        for lane in lanes:
            lane.cursor.zero_()
        if replays := [lane.replay for lane in lanes if lane.replay]:
            cuda.replay_together(replays, steps)
        else:
            for lane in lanes:
                lane.run(steps)
        return self.feed.log[:, :steps, : len(lanes[0].terms)].cpu().numpy()

    def describe(self) -> str:
        """How its trials run, as the store records it."""
        tactics = self.tactics
        words = {
            "plain": tactics.plain,
            "packed": tactics.vmapped,
            "compiled": tactics.compiled,
            "captured": bool(self.lanes[0].replay),
            "kernels": not tactics.plain and bool(self.step.kernels_used),
        }
        return " ".join(word for word, holds in words.items() if holds) or "eager"
