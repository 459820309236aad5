"""Everything that can be set on a training. Studies, `--set` and the JSON Schema are all derived from this class."""

import math
from dataclasses import dataclass, field, fields, replace
from typing import Any, Self

from skeletal.errors import SkeloptError

CONDITIONS = ("T0", "T1", "T2", "T3")
LOSSES = ("mse", "mse+rot", "mse+triplet", "mse+rot+triplet")
TEST_SETS = ("original", "view-normalized", "rotated")
MODEL_PREFIX = "model."
CHECKPOINT_SECONDS = 240.0  # between a running trial's saves, unless a sweep asks otherwise

Value = str | int | float | bool | None


def _setting(default: Any, doc: str, **rules: Any) -> Any:
    """Rules: `choices`; bounds `ge`, `gt`, `le`, `lt`; `neutral`, the value at which trial ids omit the setting."""
    return field(default=default, metadata={"doc": doc, **rules})


@dataclass(frozen=True)
class Settings:
    """One arm."""

    dataset: str = _setting("synthetic", "A dataset's name, or the path of a card.")
    normalization: str = _setting(
        "head-height",
        "The spine is the origin. `head-height` scales by the head's first height, `unit-range` into [-1, 1].",
        choices=("head-height", "unit-range"),
    )
    window: int | None = _setting(None, "Frames per window. Default: the dataset's own.", ge=2, le=4096)
    padding: str = _setting(
        "last", "A short clip repeats its `last` frame, or can `loop`.", choices=("last", "loop"), neutral="last"
    )
    split: str = _setting("subject", "`subject`, `clip`, `window` (leaks), another clip column, or a published split.")
    folds: int | None = _setting(None, "Number of folds. Default: 10, or one per subject if fewer.", ge=2, le=10_000)
    split_seed: int = _setting(0, "Seeds the folds and the test sets' draws.", ge=0, lt=2**32)
    seeds: int = _setting(1, "Trainings per fold, with seeds 0, 1, ...", ge=1, le=100_000)

    model: str = _setting("transformer", "A built-in network, or `my_file.py:Name`.")
    model_parameters: tuple[tuple[str, Value], ...] = ()
    dropout: float = _setting(0.0, "Dropout rate.", ge=0, lt=1, neutral=0.0)
    loss: str | None = _setting(None, "SKELTER's loss. No effect on a classifier.", choices=LOSSES, neutral=None)
    mse_weight: float = _setting(1.0, "Weight of SKELTER's reconstruction loss.", ge=0, neutral=1.0)
    rot_weight: float = _setting(1.0, "Weight of its rotation loss. At 0 the data is still rotated.", ge=0, neutral=1.0)
    triplet_weight: float = _setting(1.0, "Weight of its triplet loss.", ge=0, neutral=1.0)
    label_smoothing: float = _setting(0.0, "Label smoothing of the cross-entropy.", ge=0, lt=1, neutral=0.0)

    condition: str = _setting(
        "T0", "T0 as recorded, T1 view-normalised, T2 rotated about z, T3 about the spine.", choices=CONDITIONS
    )
    ratio: float = _setting(
        20, "Rotated copies per window under T2 and T3; `inf` draws a new angle at every step.", ge=0
    )
    transform: str | None = _setting(
        None, "Your own augmentation of training batches: `my_file.py:name`.", neutral=None
    )
    corruption: str | None = _setting(
        None, "Of training batches: `GN`, `GN+LR` (both), `clean/GN` (either).", neutral=None
    )
    strength: float = _setting(1.0, "Multiplies the strength of corruptions, in training and test sets.", ge=0, le=100)

    epochs: float | None = _setting(100, "Passes over the windows and all their copies.", gt=0, le=1_000_000)
    steps: int | None = _setting(None, "Optimiser steps, in place of `epochs`.", ge=1, le=1_000_000_000)
    batch_size: int = _setting(16, "Windows per step.", ge=1, le=65_536)
    optimizer: str = _setting("adam", "`sgd` has momentum 0.9.", choices=("adam", "adamw", "sgd"), neutral="adam")
    lr: float = _setting(1e-3, "Peak learning rate.", gt=0)
    weight_decay: float = _setting(0.0, "Decoupled under `adamw`, else added to the gradient.", ge=0, neutral=0.0)
    schedule: str = _setting(
        "constant",
        "How the rate falls after warm-up. `step` multiplies it by `decay` at 20% and at 70%.",
        choices=("constant", "cosine", "linear", "step"),
        neutral="constant",
    )
    decay: float = _setting(0.1, "The factor of the `step` schedule.", gt=0, le=1, neutral=0.1)
    warmup: float = _setting(0.0, "Share of the steps over which the rate rises linearly.", ge=0, lt=1, neutral=0.0)
    grad_clip: float = _setting(0.0, "Largest gradient norm; 0 does not clip.", ge=0, neutral=0.0)
    precision: str = _setting("auto", "`auto` is bf16 where the hardware has it.", choices=("auto", "fp32", "bf16"))

    @classmethod
    def from_flat(cls, values: dict[str, Any]) -> Self:
        """From names as users type them, `model.width` among them."""
        plain = {name: value for name, value in values.items() if not name.startswith(MODEL_PREFIX)}
        parameters = {name.removeprefix(MODEL_PREFIX): values[name] for name in values.keys() - plain.keys()}
        return cls(**plain, model_parameters=tuple(sorted(parameters.items())))

    def flat(self) -> dict[str, Value]:
        """The inverse of `from_flat`."""
        values = {name: getattr(self, name) for name in FIELDS}
        return values | {MODEL_PREFIX + name: value for name, value in self.model_parameters}

    def effective(self) -> Self:
        """These settings, with each one that has no effect put at a fixed value."""
        ratio = self.ratio if self.condition in ("T2", "T3") else 0
        if math.isinf(ratio) and self.steps is None:
            raise SkeloptError("ratio=inf has no epochs, since no copy comes twice. Set steps, such as steps=9000.")
        undecayed_adamw = self.optimizer == "adamw" and not self.weight_decay
        return replace(
            self,
            ratio=ratio,
            epochs=None if self.steps else self.epochs,
            optimizer="adam" if undecayed_adamw else self.optimizer,
            decay=self.decay if self.schedule == "step" else Settings.decay,
        )

    def steps_for(self, windows: int) -> int:
        """The length of a training on so many windows."""
        return self.steps or math.ceil((self.epochs or 0) * windows * (self.ratio + 1) / self.batch_size)


FIELDS = {item.name: item for item in fields(Settings) if item.metadata}
