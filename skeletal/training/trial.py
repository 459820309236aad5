"""What goes into a pack and what comes out. Nothing here imports PyTorch."""

from dataclasses import dataclass, field
from typing import NamedTuple

from skeletal.components import is_reference
from skeletal.data.dataset import Floats, Ints
from skeletal.data.folds import Fold
from skeletal.keys import derive
from skeletal.settings import Settings

# Part of every trial id: raise it when windows, folds, batches, conditions or the update change their mathematics.
TRAINER_REVISION = 1


@dataclass(frozen=True, slots=True, eq=False)
class Trial:
    """One arm on one fold with one seed."""

    id: str
    settings: Settings
    fold: Fold
    seed: int
    test_sets: tuple[str, ...] = ()

    @property
    def steps(self) -> int:
        return self.settings.steps_for(len(self.fold.train))

    @property
    def key(self) -> int:
        """The root of its initial weights, batch order and draws. Arms share it, which pairs them fold by fold."""
        return derive(self.seed, "trial", self.fold.number, *(self.fold.inner or ()))


def signature(settings: Settings) -> tuple[object, ...]:
    """Trials with one signature run the same program on the same windows, so they can share a pack."""
    data = (settings.dataset, settings.normalization, settings.window, settings.padding, settings.batch_size)
    update = (settings.precision, settings.optimizer == "sgd", settings.grad_clip > 0)
    # A built-in model's dropout rate is data. A user's `nn.Dropout` holds it as a constant.
    dropout = settings.dropout if is_reference(settings.model) else settings.dropout > 0
    inputs = (settings.transform, bool(settings.corruption and settings.strength))
    return (*data, settings.model, settings.model_parameters, dropout, settings.loss, *inputs, *update)


class Curve(NamedTuple):
    steps: Ints  # the last step that each point covers
    terms: dict[str, Floats]  # each term's mean over those steps


@dataclass(frozen=True)
class Score:
    """One trial on one test set. The arrays have an entry per test clip."""

    test_set: str
    accuracy: float
    window_accuracy: float
    macro_f1: float
    clips: Ints
    labels: Ints
    predictions: Ints  # -1 where the model's output is not finite
    confidence: Floats
    diagnostics: dict[str, float] = field(default_factory=dict)  # see `Method.diagnose`

    @property
    def undefined(self) -> bool:
        return bool((self.predictions < 0).any())


@dataclass(frozen=True)
class Finished:
    trial_id: str
    scores: list[Score]
    diverged: bool
    device: str
    precision: str
    seconds: float  # its share of the pack's time
    curve: Curve | None = None  # None when saved weights were only scored
    weights: bytes | None = field(default=None, repr=False)  # safetensors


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
