"""Runs lists of trials on one device, and contains what goes wrong: every trial ends as Finished or Failed."""

import math
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby

import torch

from skeletal.code import components
from skeletal.code.snapshots import Component
from skeletal.defaults import CHECKPOINT_SECONDS
from skeletal.evaluation.placing import device_for
from skeletal.evaluation.scoring import device_name
from skeletal.evaluation.weights import restore
from skeletal.training import cuda, memory
from skeletal.training.finishing import failure, finish, scores_of
from skeletal.training.judging import usual_only, with_other_protocols
from skeletal.training.member import initial_method
from skeletal.training.pack import Pack
from skeletal.training.tactics import Tactics, choose
from skeletal.training.trial import Advanced, Checkpoint, Event, Failed, Finished, Remark, Resumed, Trial
from skeletal.transforms.windows import Windows

KEPT_PACKS = 4  # building one can take half a minute, and a search comes back to the same few
WAITS = (0, 5, 15, 40, 120)  # seconds before each new try of a trial that does not fit on a GPU even alone


@dataclass(frozen=True)
class Job:
    """Trials of one program."""

    trials: Sequence[Trial]
    data_key: str  # equal for equal windows
    later_steps: int = 0  # steps of this program that this worker can expect afterwards
    weights: Mapping[str, bytes] = field(default_factory=dict)  # of trials that only need scoring
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)
    checkpoint_seconds: float = CHECKPOINT_SECONDS
    code: Sequence[Component] = ()  # of the users' parts


class Runner:
    def __init__(self, device: torch.device, on_error: Callable[[BaseException], None] = lambda error: None) -> None:
        self.device, self.on_error = device, on_error
        self.slots = 1  # of the pack under way
        self.packs: dict[tuple[object, ...], Pack] = {}

    def run(self, job: Job, windows: Windows) -> Iterator[Event]:
        try:
            components.install_all(job.code)
        except Exception as error:
            yield from (failure(trial, error) for trial in job.trials)
            return
        cuda.prepare(self.device)
        with components.using(job.trials[0].settings.code):
            yield from self._contained(job, windows, None, iter(WAITS if self.device.type == "cuda" else ()))

    def _without_steps(self, trial: Trial, weights: bytes | None, windows: Windows) -> Finished | Failed:
        """Scores saved weights, or a method that does not train."""
        try:
            build = partial(initial_method, trial, windows)
            if weights is None:
                return finish(build(), trial, windows, self.device, checked=bool(trial.settings.code))
            device = device_for(build, weights, self.device) if trial.settings.code else self.device
            scores = scores_of(restore(build(), weights, device), trial, windows, device)
        except (Exception, SystemExit) as error:
            if memory.ran_out(error):
                raise
            self.on_error(error)
            return failure(trial, error)
        return Finished(trial.id, scores, any(one.undefined for one in scores), device_name(device), "fp32", 0)

    def _pack(self, job: Job, windows: Windows, tactics: Tactics) -> Pack:
        program = job.data_key, job.trials[0].settings.program
        # One that is compiled already costs nothing more. On a CPU it has one slot, and outruns any other.
        compiled = (
            Tactics(compiled=True, bf16=tactics.bf16) if self.device.type == "cpu" else replace(tactics, compiled=True)
        )
        key = (*program, compiled if (*program, compiled) in self.packs else tactics)
        while (
            key not in self.packs
            and self.packs
            and (len(self.packs) >= KEPT_PACKS or memory.keeps_too_much(self.device))
        ):
            del self.packs[next(iter(self.packs))]
        self.packs[key] = (
            self.packs.pop(key) if key in self.packs else Pack(job.trials[0], windows, self.device, tactics)
        )
        return self.packs[key]

    def _events(self, job: Job, windows: Windows, most_slots: int | None) -> Iterator[Event]:
        def fine_tune(trial: Trial) -> Iterator[Event]:
            return Pack(trial, windows, self.device, choose([trial], windows, self.device)).train(
                [trial], every=math.inf
            )

        asked = {trial.id: trial for trial in job.trials}
        for event in self._usual_events(replace(job, trials=list(map(usual_only, job.trials))), windows, most_slots):
            if isinstance(event, Finished) and len(event.scores) < len((trial := asked[event.trial_id]).test_sets):
                weights = job.weights.get(trial.id, event.weights)
                event = with_other_protocols(event, trial, weights, windows, self.device, fine_tune)
            yield event

    def _usual_events(self, job: Job, windows: Windows, most_slots: int | None) -> Iterator[Event]:
        self.slots, trials = 1, [trial for trial in job.trials if trial.steps and trial.id not in job.weights]
        for trial in job.trials:
            if not trial.steps or trial.id in job.weights:
                yield self._without_steps(trial, job.weights.get(trial.id), windows)
        if trials:
            tactics = choose(trials, windows, self.device, job.later_steps)
            self.slots = min(tactics.slots, most_slots or tactics.slots)
            pack = self._pack(replace(job, trials=trials), windows, replace(tactics, slots=self.slots))
            self.slots = pack.tactics.slots
            yield from pack.train(trials, job.checkpoints, job.checkpoint_seconds)

    def _contained(self, job: Job, windows: Windows, most_slots: int | None, waits: Iterator[int]) -> Iterator[Event]:
        left, saved = {trial.id: trial for trial in job.trials}, dict(job.checkpoints)
        just_resumed: set[str] = set()
        try:
            for event in self._events(job, windows, most_slots):
                if isinstance(event, Failed) and self.device.type == "cuda" and memory.ran_out(event.cause):
                    raise MemoryError(event.cause)  # in its scoring, which may fit once the pack is smaller
                if isinstance(event, Resumed | Advanced):
                    just_resumed = just_resumed | {event.trial_id} if isinstance(event, Resumed) else set()
                elif isinstance(event, Checkpoint):
                    saved[event.trial_id] = event.content
                elif isinstance(event, Finished | Failed):
                    del left[event.trial_id]
                    saved.pop(event.trial_id, None)
                yield event
            return
        except (Exception, SystemExit) as error:
            if not (ran_out := memory.ran_out(error)):  # whose traceback must not outlive it
                self.on_error(error)
            failures = [failure(trial, error) for trial in left.values()]
        # Outside the handler, so that the traceback no longer holds the failed pack's memory.
        self.packs.clear()
        memory.release(self.device)
        job = replace(job, trials=list(left.values()), checkpoints=saved)
        arms = [list(trials) for _, trials in groupby(job.trials, lambda trial: trial.settings)]
        crowd = memory.crowding(self.device) if ran_out else ""
        if ran_out and (slots := self.slots) > 1:
            yield Remark(f"A pack of {slots} did not fit in memory, and goes on with {slots // 2} slots")
            yield from self._contained(job, windows, slots // 2, waits)
        elif ran_out and (wait := next(waits, None)) is not None and (crowd or not wait):
            if wait:
                yield Remark(f"A trial waits for memory, since {crowd}.")
                time.sleep(wait)
            yield from self._contained(job, windows, 1, waits)
        elif just_resumed and not ran_out:  # a module's own tensors, saved on a CPU, may not move to a GPU
            others = {name: content for name, content in saved.items() if name not in just_resumed}
            yield from self._contained(replace(job, checkpoints=others), windows, most_slots, waits)
        elif len(arms) > 1:
            for trials in arms:
                yield from self._contained(replace(job, trials=trials), windows, most_slots, waits)
        else:
            for one in failures:
                yield one._replace(cause=f"Out of memory, and {crowd}. {one.cause}") if crowd else one
