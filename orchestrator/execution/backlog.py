"""Trials that wait for a worker, cut into packs only when one is free, so that a node that joins finds work."""

import math
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from search_spaces.trials.catalog import Catalog
from skeletal.training.tactics import CPU_PACKED_WORK, CPU_SLOTS
from skeletal.training.trial import Trial

# In units of `skeletal.training.tactics.step_work`.
CPU_STEP_OVERHEAD = 2e7
SMALLEST_CPU_PACK = 2e10  # about a second, so that scheduling stays a small share
LARGEST_CPU_PACK = 5e12
FEW_STEPS = 25_000  # for a core: too few to compile for, so small models are packed there
LARGEST_GPU_PACK = 4e15  # about ten minutes of an H100
FULL_GPU_PACK = 40  # trials
MAX_PACK_TRIALS = 2000
MAX_WORKERS_PER_GPU = 4
OVERFILL = 1.2  # a program that exceeds a GPU's share by less stays whole, since each part compiles anew


def step_cost(catalog: Catalog, trial: Trial) -> float:
    return catalog.work(trial.settings) + CPU_STEP_OVERHEAD


class Capacity(NamedTuple):
    """The workers that run at once, and the cores and the part of a GPU that each has."""

    workers: int
    cpus: float
    gpus: float = 0

    @property
    def devices(self) -> int:
        return max(round(self.workers * self.gpus), 1) if self.gpus else self.workers

    def describe(self) -> str:
        count, kind = (self.devices, "GPU") if self.gpus else (round(self.workers * self.cpus), "CPU core")
        return f"{count} {kind}{'s' * (count != 1)}"


def divide(cpus: int, gpus: int, trials: int, signatures: int) -> Capacity:
    """Several workers share a GPU when there are more programs than GPUs: one compiles while another trains."""
    if not gpus:
        threads = max(cpus // max(trials, 1), 1)
        return Capacity(cpus // threads, threads)
    share = min(math.ceil(signatures / gpus), MAX_WORKERS_PER_GPU, max(cpus // gpus, 1))
    return Capacity(gpus * share, 1, 1 / share)


@dataclass
class _Line:
    trials: deque[Trial]  # longest first
    work: float  # of one step
    steps: int
    whole: bool = False
    taken: int = 0  # steps that have been cut off

    @property
    def cost(self) -> float:
        return self.steps * self.work


class Cut(NamedTuple):
    trials: list[Trial]
    later_steps: int  # of the same signature, per worker


class Backlog:
    def __init__(self, work: Callable[[Trial], float]) -> None:
        self.work = work
        self.lines: dict[tuple[object, ...], _Line] = {}

    def __bool__(self) -> bool:
        return bool(self.lines)

    def __len__(self) -> int:
        return sum(len(line.trials) for line in self.lines.values())

    @property
    def cost(self) -> float:
        return sum(line.cost for line in self.lines.values())

    def add(self, trials: Iterable[Trial], apart: bool = False) -> None:
        """With `apart`, each arm gets one pack to itself, so that one which ends its worker takes no other along."""
        groups: dict[tuple[object, ...], list[Trial]] = {}
        for trial in trials:
            groups.setdefault((trial.settings.program, apart and trial.settings), []).append(trial)
        for key, group in groups.items():
            before = self.lines[key].trials if key in self.lines else ()
            self._set(key, sorted([*before, *group], key=lambda trial: -trial.steps), self.work(group[0]), apart)

    def _set(self, key: tuple[object, ...], trials: list[Trial], work: float, whole: bool) -> None:
        self.lines[key] = _Line(deque(trials), work, sum(trial.steps for trial in trials), whole)
        if not trials:
            del self.lines[key]

    def withdraw(self, program: tuple[object, ...], wanted: Callable[[Trial], bool]) -> list[Trial]:
        taken: list[Trial] = []
        for key, line in [(key, line) for key, line in self.lines.items() if key[0] == program]:
            taken += filter(wanted, line.trials)
            self._set(key, [trial for trial in line.trials if not wanted(trial)], line.work, line.whole)
        return taken

    def fits(self, room: float) -> bool:
        """Whether a GPU with room for so much work would get a program uncut."""
        return max(line.cost for line in self.lines.values()) <= OVERFILL * room

    def cut(self, capacity: Capacity, running: int, room: float | None = None) -> Cut:
        """The next pack, from the signature with the most work left.

        For a GPU, `running` counts the GPUs that have work, and `room` is the work that this one should get.
        """
        key, line = max(self.lines.items(), key=lambda item: item[1].cost)
        if line.whole:
            taken, line.trials = list(line.trials), deque()
        elif capacity.gpus:
            idle = max(capacity.devices - running, 1)
            taken = self._for_gpu(line, room or self.cost / idle, max(len(self) - idle + 1, 1))
        else:
            taken = self._for_cpu(line, self.cost, capacity)
        steps = sum(trial.steps for trial in taken)
        line.steps, line.taken = line.steps - steps, line.taken + steps
        if not line.trials:
            del self.lines[key]
        return Cut(taken, line.steps // capacity.workers)

    @staticmethod
    def _for_cpu(line: _Line, total: float, capacity: Capacity) -> list[Trial]:
        """Packs shrink as the backlog does, so that all cores end together."""
        budget = min(max(total / (4 * capacity.workers), SMALLEST_CPU_PACK), total / capacity.workers, LARGEST_CPU_PACK)
        small = line.work < CPU_PACKED_WORK + CPU_STEP_OVERHEAD and not line.trials[0].settings.code
        if small and line.steps + line.taken < FEW_STEPS * capacity.workers:
            full = sum(trial.steps for trial in islice(line.trials, CPU_SLOTS)) * line.work
            budget = max(budget, min(full + 1, OVERFILL * total / capacity.workers))
        taken = [line.trials.popleft()]
        budget -= taken[0].steps * line.work
        while (
            line.trials and len(taken) < MAX_PACK_TRIALS and (budget := budget - line.trials[0].steps * line.work) >= 0
        ):
            taken.append(line.trials.popleft())
        return taken

    @staticmethod
    def _for_gpu(line: _Line, room: float, most: int) -> list[Trial]:
        """Large packs are faster, so a signature is split only to give each GPU its share, or when it is huge."""
        trials, count = list(line.trials), len(line.trials)
        by_size = min(math.ceil(line.cost / LARGEST_GPU_PACK), max(count // FULL_GPU_PACK, 1))
        share = 1 if line.cost <= OVERFILL * room else room / line.cost
        size = min(max(round(count * share), 1), math.ceil(count / by_size), MAX_PACK_TRIALS, most)
        chosen = {k * count // size for k in range(size)}  # long and short ones alike
        line.trials = deque(trial for index, trial in enumerate(trials) if index not in chosen)
        return [trials[index] for index in sorted(chosen)]
