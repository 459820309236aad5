"""What goes into a pack and what comes out. Nothing here imports PyTorch."""

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from skeletal.data.dataset import Floats, Ints
from skeletal.data.folds import Fold
from skeletal.evaluation.metrics import Score
from skeletal.keys import derive
from skeletal.parts.settings import Settings

# Part of every trial id: raise it when folds, batches or draws change their mathematics.
TRAINER_REVISION = 2


def steps_for(settings: Settings, fold: Fold) -> int:
    if "budget" not in settings.parts:
        return 0
    shown = (settings["epochs"] or 0) * len(fold.train) * (settings["ratio"] + 1)
    return settings["steps"] or max(math.ceil(shown / settings["batch_size"]), settings["min_steps"] or 0)


class Pretrained(NamedTuple):
    """What a trial takes from its `init`. It travels with the trial, so a worker needs no file."""

    weights: bytes  # safetensors, of only those tensors that fit
    head: frozenset[str]  # the names of the tensors whose shapes follow from the number of classes
    leaks: bool = False  # whether they were trained on some of the trial's test clips


class Stop(NamedTuple):
    """Where a trial ends that is only the first part of another."""

    step: int
    whole_id: str


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """One arm on one fold with one seed."""

    id: str
    settings: Settings
    fold: Fold
    seed: int
    test_sets: tuple[str, ...] = ()
    validation: Ints | None = None  # windows that were cut from the fold's training side
    start: Pretrained | None = field(default=None, repr=False)
    stop: Stop | None = None

    @property
    def span(self) -> int:
        """The steps that its schedule and pauses are laid out over."""
        return steps_for(self.settings, self.fold)

    @property
    def steps(self) -> int:
        return self.stop.step if self.stop else self.span

    @property
    def whole_id(self) -> str:
        """Its checkpoint's name. All parts of one training share it, so each goes on from the last."""
        return self.stop.whole_id if self.stop else self.id

    @property
    def steps_per_epoch(self) -> float:
        """With endless copies, an epoch shows one of each window."""
        copies = 1 if math.isinf(self.settings["ratio"]) else self.settings["ratio"] + 1
        return len(self.fold.train) * copies / self.settings["batch_size"]

    @property
    def key(self) -> int:
        """The root of its initial weights, batch order and draws. Arms share it, which pairs them fold by fold."""
        return derive(self.seed, "trial", self.fold.number, *(self.fold.inner or ()))


class Curve(NamedTuple):
    steps: Ints  # the last step that each point covers
    terms: dict[str, Floats]  # each term's mean over those steps


@dataclass(frozen=True)
class Finished:
    trial_id: str
    scores: list[Score]
    diverged: bool
    device: str
    precision: str
    seconds: float  # its share of the pack's time
    curve: Curve | None = None  # None when no step was taken
    weights: bytes | None = field(default=None, repr=False)  # safetensors
    tactics: str = ""  # how it ran, such as "packed compiled kernels"
    validation: Curve | None = None
    kept_step: int | None = None  # under `patience`, the step whose weights were scored
    checkpoint: bytes | None = field(default=None, repr=False)  # at a `Stop`, for the rest of the training


class Failed(NamedTuple):
    trial_id: str
    cause: str
    traceback: str


class Advanced(NamedTuple):
    """Steps that some trials have each taken since the last report."""

    trial_ids: tuple[str, ...]
    steps: int


class Checkpoint(NamedTuple):
    """A trial in mid-training, from which it goes on to the very result it would have reached."""

    trial_id: str
    content: bytes  # safetensors


class Resumed(NamedTuple):
    trial_id: str
    step: int


class Remark(NamedTuple):
    """Something that the user should hear once, such as why a model runs slower."""

    text: str


Event = Finished | Failed | Advanced | Checkpoint | Resumed | Remark
