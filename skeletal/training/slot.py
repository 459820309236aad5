"""A member in its place in a pack, and all that happens to it between stretches: pauses, checkpoints and its end."""

import time
from collections.abc import Iterator
from dataclasses import replace

import safetensors.torch

from skeletal.evaluation import plain_data
from skeletal.training.finishing import failure, finish
from skeletal.training.lane import Lane
from skeletal.training.member import Member
from skeletal.training.pauses import Validation, at_rest, pauses_of
from skeletal.training.program import Program
from skeletal.training.trial import Checkpoint, Failed, Finished


class Slot:
    def __init__(self, program: Program, number: int, member: Member, checkpoint: bytes | None) -> None:
        self.program, self.member, self.pauses = program, member, pauses_of(member)
        self.lane, self.place = program.lanes[number // program.width], number % program.width
        self.lane.load(self.place, member)
        saved = plain_data.unpack(safetensors.torch.load(checkpoint), program.device) if checkpoint else {}
        if saved.get("plain") == program.tactics.plain and saved["step"] < member.end:
            self.lane.resume(self.place, member, saved)
            member.step, member.seconds, member.sums = saved["step"], saved["seconds"], saved["sums"]
            for pause, notes in zip(self.pauses, saved.get("pauses", ()), strict=True):
                vars(pause).update(notes)
        self.saved_at = time.monotonic()

    def pause(self) -> Failed | None:
        """Does the work that is due at the member's step."""
        member, device = self.member, self.program.device
        for pause in (pause for pause in self.pauses if member.step in pause.steps):
            started = time.perf_counter()
            self.lane.unload(self.place, member)
            try:
                with at_rest(member, pause, device):
                    pause.work(member, self.program.data.windows, device)
            except Exception as error:
                return failure(member.trial, error)
            if pause.writes and isinstance(self.lane, Lane):  # a plain lane trains the member's own module
                self.lane.state.write(self.place, member.method)
            member.seconds += time.perf_counter() - started
        return None

    def checkpoint(self) -> Iterator[Checkpoint]:
        member, self.saved_at = self.member, time.monotonic()
        if (state := self.lane.save(self.place, member)) is not None:
            facts = {"step": member.step, "seconds": member.seconds, "sums": member.sums}
            facts |= {"plain": self.program.tactics.plain, "pauses": [pause.notes() for pause in self.pauses]}
            yield Checkpoint(member.trial.id, plain_data.pack(state | facts))

    def finish(self) -> Finished | Failed:
        member, program, tactics = self.member, self.program, self.program.tactics
        validation = next((pause for pause in self.pauses if isinstance(pause, Validation)), None)
        saved = next(self.checkpoint(), None) if member.trial.stop and not member.stalled else None
        self.lane.unload(self.place, member)
        try:
            kept_step = validation.go_back(member.method, program.device) if validation else None
            result = finish(member.method, member.trial, program.data.windows, program.device, checked=tactics.plain)
        except Exception as error:
            return failure(member.trial, error)
        return replace(
            result,
            diverged=result.diverged or not member.finite,
            precision="bf16" if tactics.bf16 else "fp32",
            seconds=member.seconds,
            curve=member.curve(self.lane.terms),
            tactics=program.describe(),
            validation=validation.curve() if validation and validation.losses else None,
            kept_step=kept_step,
            checkpoint=saved.content if saved else None,
        )
