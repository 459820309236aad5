"""The training loop. Slots take trials, longest first; when one ends it is scored and the next takes its place."""

import time
import traceback
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import torch

from skeletal.data.dataset import Floats
from skeletal.data.windows import Windows
from skeletal.evaluation.scoring import device_name, score
from skeletal.evaluation.weights import to_bytes
from skeletal.settings import CHECKPOINT_SECONDS
from skeletal.training import cuda
from skeletal.training.audit import audit
from skeletal.training.feed import Feed
from skeletal.training.lane import Lane
from skeletal.training.member import Member, initial_method, shape_of
from skeletal.training.optimizer import Rule
from skeletal.training.resident import Resident
from skeletal.training.step import Step, compiled
from skeletal.training.tactics import Tactics, plainer, unvmapped
from skeletal.training.trial import Advanced, Checkpoint, Event, Failed, Finished, Remark, Resumed, Trial

# The host plans a stretch of steps, then leaves the device alone until they are done.
STRETCH_SECONDS, FIRST_STRETCH = 0.5, 4
# Some mistakes do not show at the initial weights, so a few gentle steps come before the audited one.
AUDITED_STEP, AUDIT_RATE = 8, 1e-3


def cause_of(error: BaseException) -> str:
    return f"{type(error).__name__}: {next(iter(str(error).strip().splitlines()), '')}"[:300]


def failure(trial: Trial, error: BaseException) -> Failed:
    return Failed(trial.id, cause_of(error), "".join(traceback.format_exception(error)))


class Pack:
    """A program for trials that share `example`'s signature. It can train one list of them after another."""

    def __init__(self, example: Trial, windows: Windows, device: torch.device, tactics: Tactics) -> None:
        if device.type == "cuda":
            cuda.use_exact_fp32()
        self.windows, self.shape, self.device = windows, shape_of(windows), device
        self.data = Resident(windows, device, tactics.slots * example.settings.batch_size)
        self.settings, self.method = example.settings, initial_method(example, self.shape).to(device)
        self.remarks: list[Remark] = []
        self.stretch = FIRST_STRETCH
        try:
            self._build(tactics)
        except RuntimeError as error:
            if not tactics.vmapped or isinstance(error, torch.OutOfMemoryError):
                raise
            self._build(unvmapped(tactics))
            self._remark("cannot be vmapped, so each trial runs as a program of its own", error)
        while True:  # the step is known to run, so whatever fails from here on only costs speed
            try:
                self._speed_up(example)
                return
            except Exception as error:
                if isinstance(error, torch.OutOfMemoryError) or not (retreat := plainer(self.tactics)):
                    raise
                self._remark(retreat.what, error)
            self._build(retreat.tactics)

    def _remark(self, what: str, error: Exception) -> None:
        self.remarks.append(Remark(f"{self.settings.model} {what}, which is slower ({cause_of(error)})"))

    def _build(self, tactics: Tactics) -> None:
        self.tactics, self.width = tactics, tactics.slots if tactics.vmapped else 1
        self.step = Step(self.method, Rule.of(self.settings), tactics.bf16, tactics.vmapped, tactics.kernels)
        self.feed = Feed.empty(tactics.slots, self.settings.batch_size, len(self.method.terms), self.data)
        starts = range(0, tactics.slots, self.width)
        self.lanes = [Lane(self.step, self.feed.of_slots(slice(k, k + self.width)), self.data) for k in starts]
        self.lanes[0].try_step()

    def _speed_up(self, example: Trial) -> None:
        if self.tactics.compiled:
            program = compiled(self.step, self.lanes[0].operands)
            for lane in self.lanes:
                lane.program = program
            self.lanes[0].try_step()
        if self.device.type == "cuda":
            if obstacle := cuda.obstacle_to_capture(self.lanes[0].try_step):
                self._remark("runs without CUDA graphs", obstacle)
            else:
                for lane in self.lanes:
                    lane.capture()
        if self.tactics.compiled or self.tactics.vmapped:
            self._audit(example)

    def _audit(self, example: Trial) -> None:
        gentle = replace(self.settings, epochs=None, steps=AUDITED_STEP + 1, lr=min(self.settings.lr, AUDIT_RATE))
        trials = (replace(example, settings=gentle, seed=slot) for slot in range(self.tactics.slots))
        members = [self._admit(slot, trial, {}) for slot, trial in enumerate(trials)]
        while members[0].step < AUDITED_STEP:
            self.stretch = min(self.feed.capacity, AUDITED_STEP - members[0].step)
            self._advance(members)
        self.stretch = FIRST_STRETCH
        self.feed.fill(members, 1, self.data)
        audit(self.step, self.lanes[0].operands, partial(self._run, self.lanes[:1], 1))

    def train(
        self, trials: Sequence[Trial], checkpoints: Mapping[str, bytes] = {}, every: float = CHECKPOINT_SECONDS
    ) -> Iterator[Event]:
        """Trials with one of `checkpoints` go on from it. Running trials yield a new one `every` so many seconds."""
        yield from self.remarks
        waiting = sorted(trials, key=lambda trial: trial.steps)
        members: list[Member | None] = [None] * self.tactics.slots
        saved_at = [0.0] * len(members)
        while waiting or any(members):
            for slot in range(len(members)):
                if waiting and not members[slot]:
                    admitted = members[slot] = self._admit(slot, waiting.pop(), checkpoints)
                    saved_at[slot] = time.monotonic()
                    if admitted.step:
                        yield Resumed(admitted.trial.id, admitted.step)
            yield self._advance(members)
            for slot, member in enumerate(members):
                if member and not member.remaining:
                    members[slot] = None
                    yield self._finish(slot, member)
                elif member and time.monotonic() - saved_at[slot] >= every:
                    saved_at[slot] = time.monotonic()
                    yield Checkpoint(member.trial.id, self.lanes[slot // self.width].save(slot % self.width, member))

    def _admit(self, slot: int, trial: Trial, checkpoints: Mapping[str, bytes]) -> Member:
        member, lane = Member(trial, self.shape), self.lanes[slot // self.width]
        lane.load(slot % self.width, member)
        if trial.id in checkpoints:
            lane.resume(slot % self.width, member, checkpoints[trial.id])
        return member

    def _advance(self, members: Sequence[Member | None]) -> Advanced:
        """Runs a stretch. It ends no later than the first trial to end, which the host knows beforehand."""
        started = time.perf_counter()
        busy = {slot: member for slot, member in enumerate(members) if member}
        steps = min(self.stretch, *(member.remaining for member in busy.values()))
        self.feed.fill(members, steps, self.data)
        log = self._run([self.lanes[index] for index in sorted({slot // self.width for slot in busy})], steps)
        seconds = time.perf_counter() - started
        for slot, member in busy.items():
            member.record(log[slot], seconds / len(busy))
        if steps == self.stretch or seconds > STRETCH_SECONDS:
            self.stretch = max(1, min(int(steps * STRETCH_SECONDS / seconds), self.feed.capacity))
        return Advanced(tuple(member.trial.id for member in busy.values()), steps)

    def _run(self, lanes: list[Lane], steps: int) -> Floats:
        for lane in lanes:
            lane.cursor.zero_()
        if replays := [lane.replay for lane in lanes if lane.replay]:
            cuda.replay_together(replays, steps)
        else:
            for lane in lanes:
                lane.run(steps)
        return self.feed.log[:, :steps].cpu().numpy()

    def _finish(self, slot: int, member: Member) -> Finished | Failed:
        trial, curve = member.trial, member.curve()
        method = member.method.to(self.device).eval()
        self.lanes[slot // self.width].state.unload(slot % self.width, method)
        try:
            with torch.no_grad():
                method.finish(trial, self.windows, self.device)
            scores = score(method, trial, self.windows, self.device)
        except Exception as error:
            return failure(trial, error)
        diverged = not member.finite or any(result.undefined for result in scores)
        precision = "bf16" if self.tactics.bf16 else "fp32"
        device = device_name(self.device)
        return Finished(trial.id, scores, diverged, device, precision, member.seconds, curve, to_bytes(method))
