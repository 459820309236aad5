"""`skelopt plan`: what a sweep would train, and roughly how long that takes. It writes nothing."""

import math
import statistics
import tempfile
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import torch

from orchestrator.environment import out_root
from orchestrator.execution.backlog import Backlog, Capacity, divide, step_cost
from orchestrator.execution.cluster import local_cpus, local_gpus
from orchestrator.progress import duration
from orchestrator.store.files import Files
from orchestrator.store.ledger import Ledger
from orchestrator.store.writer import program_id
from orchestrator.workflows.prepare import Prepared, Request, prepare
from search_spaces.trials.catalog import Catalog
from search_spaces.trials.halving import rungs, stopped
from skeletal.code import components
from skeletal.data.folds import whole
from skeletal.parts.settings import Settings
from skeletal.training.pack import Pack
from skeletal.training.tactics import choose
from skeletal.training.trial import Advanced, Trial
from skeletal.transforms.windows import random_windows

START_SECONDS = 10.0
MOST_MEASURED, MEASURE_SECONDS, MEASURED_WINDOWS = 3, 0.3, 64


@dataclass
class Plan:
    study: str
    arms: int
    trials: int
    stored: int
    to_score: int  # from saved weights
    to_train: int
    packs: int
    hardware: str
    seconds: float | None
    basis: str  # where the time comes from
    price: float | None = None
    notes: list[str] = field(default_factory=list)

    @property
    def cost(self) -> float | None:
        return None if self.price is None or self.seconds is None else self.price * self.seconds / 3600

    def __str__(self) -> str:
        rows = {
            "study": self.study,
            "arms": f"{self.arms:,}",
            "trials": f"{self.trials:,}",
            "in the store": f"{self.stored:,}",
        }
        rows |= {"to score only": f"{self.to_score:,}"} if self.to_score else {}
        rows |= {"to train": f"{self.to_train:,}", "packs": f"{self.packs:,} on {self.hardware}"}
        rows["time"] = (
            f"unknown ({self.basis})" if self.seconds is None else f"about {duration(self.seconds)} ({self.basis})"
        )
        if self.price is not None:
            rows["cost"] = (
                "unknown" if self.cost is None else f"about {self.cost:.2f}"
            ) + f" at {self.price:g} per hour"
        return "\n".join([*self.notes, "", *(f"{name:14}{value}" for name, value in rows.items())]).lstrip()


def _search_trials(prepared: Prepared) -> list[Trial]:
    """Stand-ins for all that the searches could train, each as far as it gets, if all are as long as their arm."""
    search, catalog, trials = prepared.study.search, prepared.catalog, []
    assert search
    for arm in prepared.arms:
        folds = catalog.folds(arm.settings)
        inner = [
            f for k in (*range(len(folds)), None) for f in catalog.validation_folds(arm.settings, k, search.inner_folds)
        ]
        shortest = min(Trial("", arm.settings, fold, 0).steps for fold in inner)
        reaching = Counter[float]()  # the candidates that end at each share
        for first in range(0, search.candidates, search.generation):
            stops = rungs(search, min(search.generation, search.candidates - first), shortest)
            for (count, share), (further, _) in pairwise([*stops, (0, 0)]):
                reaching[share] += count - further
        for share, count in reaching.items():
            trials += [stopped(Trial("", arm.settings, fold, 0), share) for fold in inner] * count
        trials += [Trial("", arm.settings, fold, 0) for fold in folds] * arm.settings["seeds"]
    return trials


def _past_speeds(ledger: Ledger, on_gpu: bool) -> dict[str, float]:
    """Seconds per step of each program. The lower quartile leaves out time spent waiting for a shared device."""
    rows = ledger.reader.read("results", ["program", "device", "seconds", "steps"])
    found: dict[str, list[float]] = {}
    for program, device, seconds, steps in zip(*(column.to_pylist() for column in rows.columns), strict=True):
        if (device != "cpu") == on_gpu and steps:
            found.setdefault(program, []).append(seconds / steps)
    return {program: sorted(times)[len(times) // 4] for program, times in found.items()}


def measure(trials: list[Trial], catalog: Catalog, device: torch.device) -> float:
    """Seconds per step of one trial, from a short uncompiled run on random windows of the same shape."""
    settings, shape = trials[0].settings.but(epochs=None, steps=10**8), catalog.shape(trials[0].settings)
    windows = random_windows(MEASURED_WINDOWS, shape.frames, shape.layout, shape.classes)
    trials = [
        replace(trial, settings=trial.settings.but(steps=trial.steps), fold=whole(windows), stop=None)
        for trial in trials[:500]
    ]
    tactics, threads = replace(choose(trials, windows, device), compiled=False), torch.get_num_threads()
    endless = [Trial(str(seed), settings, whole(windows), seed) for seed in range(tactics.slots)]
    torch.set_num_threads(1)
    try:
        times, pack = [], Pack(endless[0], windows, device, tactics)
        started = last = time.perf_counter()
        for event in pack.train(endless):
            if isinstance(event, Advanced):
                times.append((time.perf_counter() - last) / event.steps / len(event.trial_ids))
                if (last := time.perf_counter()) - started > MEASURE_SECONDS:
                    break
        return min(times)
    finally:
        torch.set_num_threads(threads)


def _estimate(backlog: Backlog, catalog: Catalog, ledger: Ledger, capacity: Capacity) -> tuple[float | None, str]:
    if not backlog:
        return 0, "nothing to train"
    on_gpu, bases = bool(capacity.gpus), Counter[str]()
    past, total, longest = _past_speeds(ledger, on_gpu), 0.0, 0.0
    per_work: dict[str, list[float]] = {}
    for line in sorted(backlog.lines.values(), key=lambda line: -line.cost):
        settings: Settings = line.trials[0].settings
        if not line.steps:
            continue
        if speed := past.get(program_id(settings)):
            bases["past speeds"] += 1
        elif bases["a short measurement"] < MOST_MEASURED and (not on_gpu or local_gpus()):
            with components.using(settings.code):
                speed = measure(list(line.trials), catalog, torch.device("cuda" if on_gpu else "cpu"))
            bases["a short measurement"] += 1
        elif per_work:  # scaled from the same model at another size, or failing that from any
            speed = line.work * statistics.median(per_work.get(settings["model"]) or next(iter(per_work.values())))
        else:
            return None, "this store has no GPU speeds, and this machine no GPU to measure"
        per_work.setdefault(settings["model"], []).append(speed / line.work)
        total, longest = total + speed * line.steps, max(longest, speed * line.trials[0].steps)
    seconds = max(
        total / capacity.devices / (1 if on_gpu else math.sqrt(capacity.cpus)), longest * (capacity.cpus <= 1)
    )
    basis = "from " + (" and ".join(name for name, count in bases.items() if count) or "no steps to take")
    return START_SECONDS + seconds, basis + "; compiling may shorten it" * bool(bases["a short measurement"])


def plan(
    study: str | Path | Mapping[str, Any],
    *,
    dataset: str | Path | Sequence[str | Path] = (),
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    profile: str | None = None,
    gpus: int | None = None,
    price: float | None = None,
) -> Plan:
    """The arguments are `sweep`'s. `price` is per hour, for all the hardware together."""
    return plan_for(prepare(Request(study, dataset, data, overrides, profile)), out_root(out), gpus, price)


def plan_for(prepared: Prepared, out: str | None, gpus: int | None, price: float | None) -> Plan:
    """With no `out`, as if the store were empty."""
    with tempfile.TemporaryDirectory() as empty:
        ledger = Ledger(Files(out or empty))
    catalog, notes = prepared.catalog, list(prepared.notes)
    if prepared.study.search:
        missing = _search_trials(prepared)
        total = len(missing)
        notes.append("A search picks its trials as it goes. These figures assume that none is in the store.")
    else:
        missing, total = ledger.missing(prepared.trials), len({trial.id for trial in prepared.trials})
    backlog = Backlog(partial(step_cost, catalog))
    backlog.add(trial for trial in missing if not ledger.only_needs_scoring(trial))
    to_train, gpus = len(backlog), local_gpus() if gpus is None else gpus
    capacity = divide(max(local_cpus(), 4 * gpus), gpus, to_train or total, max(len(backlog.lines), 1))
    seconds, basis = _estimate(backlog, catalog, ledger, capacity)
    packs = 0
    while backlog:
        backlog.cut(capacity, min(packs, capacity.workers - 1))
        packs += 1
    counts = total, total - len(missing), len(missing) - to_train, to_train, packs
    return Plan(prepared.study.name, len(prepared.arms), *counts, capacity.describe(), seconds, basis, price, notes)
