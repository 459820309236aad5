"""Runs lists of trials on one device, and contains what goes wrong: every trial ends as Finished or Failed."""

import gc
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby

import torch

from skeletal import components
from skeletal.data.windows import Windows
from skeletal.evaluation.scoring import device_name, score
from skeletal.evaluation.weights import restore
from skeletal.settings import CHECKPOINT_SECONDS
from skeletal.training.member import initial_method, shape_of
from skeletal.training.pack import Pack, failure
from skeletal.training.tactics import Tactics, choose
from skeletal.training.trial import Event, Failed, Finished, Remark, Trial, signature

KEPT_PACKS = 4  # building one can take half a minute, and a search comes back to the same few


@dataclass(frozen=True)
class Job:
    """Trials of one signature."""

    trials: Sequence[Trial]
    data_key: str  # equal for equal windows
    later_steps: int = 0  # steps of this signature that this worker can expect afterwards
    weights: Mapping[str, bytes] = field(default_factory=dict)  # of trials that only need scoring
    checkpoints: Mapping[str, bytes] = field(default_factory=dict)
    checkpoint_seconds: float = CHECKPOINT_SECONDS
    code: Sequence[components.Component] = ()  # the users' model and transform


def _out_of_memory(error: Exception) -> bool:
    return isinstance(error, torch.OutOfMemoryError | MemoryError) or "out of memory" in str(error).lower()


class Runner:
    def __init__(self, device: torch.device) -> None:
        self.device = device
        self.packs: dict[tuple[object, ...], Pack] = {}

    def run(self, job: Job, windows: Windows) -> Iterator[Event]:
        try:
            components.install_all(job.code)
        except Exception as error:
            yield from (failure(trial, error) for trial in job.trials)
            return
        for trial in job.trials:
            if trial.id in job.weights:
                yield self._rescore(trial, job.weights[trial.id], windows)
        if trials := [trial for trial in job.trials if trial.id not in job.weights]:
            yield from self._train(replace(job, trials=trials), windows)

    def _rescore(self, trial: Trial, weights: bytes, windows: Windows) -> Finished | Failed:
        try:
            method = initial_method(trial, shape_of(windows))
            restore(method, weights)
            scores = score(method.to(self.device).eval(), trial, windows, self.device)
        except Exception as error:
            return failure(trial, error)
        return Finished(trial.id, scores, any(one.undefined for one in scores), device_name(self.device), "fp32", 0)

    def _pack(self, job: Job, windows: Windows, tactics: Tactics) -> Pack:
        shape = (job.data_key, signature(job.trials[0].settings), tactics.slots)
        key = (*shape, tactics.compiled or (*shape, True) in self.packs)
        if key not in self.packs and len(self.packs) >= KEPT_PACKS:
            del self.packs[next(iter(self.packs))]
        self.packs[key] = (
            self.packs.pop(key) if key in self.packs else Pack(job.trials[0], windows, self.device, tactics)
        )
        return self.packs[key]

    def _train(self, job: Job, windows: Windows, most_slots: int | None = None) -> Iterator[Event]:
        left, slots = {trial.id: trial for trial in job.trials}, 1
        try:
            tactics = choose(job.trials, shape_of(windows), self.device, job.later_steps)
            slots = min(tactics.slots, most_slots or tactics.slots)
            events = self._pack(job, windows, replace(tactics, slots=slots)).train(
                job.trials, job.checkpoints, job.checkpoint_seconds
            )
            for event in events:
                if isinstance(event, Finished | Failed):
                    del left[event.trial_id]
                yield event
            return
        except Exception as error:
            splits, failures = slots > 1 and _out_of_memory(error), [failure(trial, error) for trial in left.values()]
        # Outside the handler, so that the traceback no longer holds the failed pack's memory.
        self._release()
        arms = [list(trials) for _, trials in groupby(left.values(), lambda trial: trial.settings)]
        if splits:
            yield Remark(f"A pack of {slots} did not fit in memory, and goes on with {slots // 2} slots")
            yield from self._train(replace(job, trials=list(left.values())), windows, slots // 2)
        elif len(arms) > 1:
            for trials in arms:
                yield from self._train(replace(job, trials=trials), windows, most_slots)
        else:
            yield from failures

    def _release(self) -> None:
        self.packs.clear()
        gc.collect()
        if self.device.type == "cuda":
            torch.cuda.empty_cache()
