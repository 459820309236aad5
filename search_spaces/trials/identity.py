"""Ids: a hash of everything that changes a training, and of nothing else."""

import json
from typing import Any

from search_spaces.trials.digests import digest
from skeletal import components
from skeletal.data.folds import Fold
from skeletal.methods import method_for
from skeletal.models import model_class, model_defaults
from skeletal.settings import FIELDS, MODEL_PREFIX, Settings
from skeletal.training.trial import TRAINER_REVISION
from skeletal.transforms.mixtures import scaled

# The dataset enters by its content, the budget as the steps it comes to, and `seeds` only counts trials.
_HASHED_OTHERWISE = ("dataset", "epochs", "steps", "seeds", "strength")
_NEUTRAL = {name: field.metadata["neutral"] for name, field in FIELDS.items() if "neutral" in field.metadata}


def recipe_id(settings: Settings, fingerprint: str) -> str:
    """What the trials of an arm share. `settings` are effective, and `fingerprint` is the dataset's."""
    # A model's own defaults count as neutral. Changing one changes its recorded losses, and so its revision.
    neutral = _NEUTRAL | {MODEL_PREFIX + name: value for name, value in model_defaults(settings.model).items()}
    values: dict[str, Any] = {
        name: float(value) if type(value) is int else value
        for name, value in settings.flat().items()
        if name not in _HASHED_OTHERWISE and not (name in neutral and value == neutral[name])
    }
    values.pop("corruption", None)
    if mixture := scaled(settings.corruption, settings.strength):
        values["corruption"] = mixture
    # Users' code enters by its content, so moving a file retrains nothing.
    values |= {
        name: components.digest(values[name])
        for name in ("model", "transform")
        if components.is_reference(values.get(name))
    }
    if settings.ratio == 0 and settings.condition in ("T2", "T3"):
        values["condition"] = "T0"
    revisions = [TRAINER_REVISION, model_class(settings.model).revision, method_for(settings).revision]
    return digest(json.dumps([values, fingerprint, revisions], sort_keys=True))


def trial_id(recipe: str, fold: Fold, seed: int, steps: int) -> str:
    return digest(f"{recipe} {fold.number} {fold.inner} {seed} {steps}")
