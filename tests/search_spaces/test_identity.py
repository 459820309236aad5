"""What changes a trial's id and what does not; and the recorded numbers that guard the ids' promise."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch

from search_spaces.trials.catalog import Catalog
from skeletal.errors import SkeloptError
from skeletal.models import MODELS
from skeletal.settings import FIELDS, TEST_SETS
from skeletal.training.runner import Job, Runner
from skeletal.training.trial import Finished
from skeletal.transforms.mixtures import KINDS

CATALOG = Catalog(None)
BASE = {"dataset": "synthetic", "model": "conv1d", "condition": "T2", "ratio": 3, "folds": 5, "weight_decay": 0.1}
RECORDED = Path(__file__).with_name("recorded.json")


def trials(catalog=CATALOG, base=BASE, **changes):
    settings = catalog.settings(base | changes)
    return catalog.trials(settings, catalog.folds(settings), settings.seeds, TEST_SETS)


def ids(**changes):
    return [trial.id for trial in trials(**changes)]


CHANGES = {
    "normalization": "unit-range", "window": 12, "split": "clip", "folds": 4, "split_seed": 1, "model": "lstm",
    "dropout": 0.1, "label_smoothing": 0.1, "condition": "T3", "ratio": 2, "epochs": 9, "steps": 9, "batch_size": 8,
    "optimizer": "adamw", "lr": 0.1, "weight_decay": 0.2, "schedule": "cosine", "warmup": 0.1, "grad_clip": 1,
    "precision": "fp32", "model.width": 8, "padding": "loop", "corruption": "GN",
}  # fmt: skip
SKELTER_CHANGES = {"loss": "mse+rot", "mse_weight": 2, "rot_weight": 2, "triplet_weight": 2}


def test_every_setting_that_has_an_effect_changes_every_id():
    assert FIELDS.keys() - CHANGES.keys() == {"dataset", "seeds", "transform", *SKELTER_CHANGES, "strength", "decay"}
    found = [ids(), *(ids(**{name: value}) for name, value in CHANGES.items())]
    found += [ids(corruption="GN", strength=2), ids(schedule="step"), ids(schedule="step", decay=0.5)]
    skelter = {"model": "skelter", "loss": "mse+rot+triplet"}
    found += [ids(**skelter), *(ids(**skelter | {name: value}) for name, value in SKELTER_CHANGES.items())]
    assert len({one for some in found for one in some}) == sum(map(len, found))


def test_settings_with_no_effect_change_none():
    assert ids(condition="T0", ratio=9) == ids(condition="T2", ratio=0) == ids(condition="T3", ratio=0)
    assert ids() == ids(loss="mse+rot") == ids(window=24, ratio=3.0, **{"model.heads": 2, "model.width": 32})
    assert ids() == ids(strength=3) == ids(decay=0.5) == ids(corruption="GN", strength=0)
    assert ids(corruption="GN", strength=2) == ids(corruption="GN@2")
    assert ids(model="skelter") == ids(model="skelter", loss="mse", rot_weight=3, **{"model.angle_classes": 4})
    assert ids(model="untrained") == ids(model="untrained", lr=1, epochs=3, loss="mse+rot")
    assert ids(epochs=2) == ids(steps=64)
    assert ids(optimizer="adamw", weight_decay=0) == ids(weight_decay=0)
    assert set(ids()) < set(ids(seeds=2))


def test_edited_data_or_mathematics_changes_them(monkeypatch):
    dataset, edited = CATALOG.dataset("synthetic"), Catalog(None)
    edited.datasets["synthetic"] = replace(dataset, clips=[replace(dataset.clips[0], label="bow"), *dataset.clips[1:]])
    before = set(ids())
    assert not before & set(ids(catalog=edited))
    monkeypatch.setattr(MODELS["conv1d"], "revision", 99)
    assert not before & set(ids())


def test_an_endless_ratio_needs_steps():
    with pytest.raises(SkeloptError, match="Set steps"):
        ids(ratio=float("inf"))


def record(model):
    base = {"dataset": "synthetic", "condition": "T3", "ratio": 2, "steps": 4, "precision": "fp32", "batch_size": 8}
    small = {
        "model.width": 16,
        "model.latent": 8,
        "model.queue": 16,
        "loss": "mse+rot+triplet",
        "corruption": "/".join(KINDS),
    }
    trial = trials(base=base | ({} if model in ("conv1d", "lstm", "transformer") else small), model=model)[0]
    events = Runner(torch.device("cpu")).run(Job([trial], ""), CATALOG.windows(trial.settings))
    (result,) = (event for event in events if isinstance(event, Finished))
    numbers = [*result.curve.terms["loss"], *(score.confidence.mean() for score in result.scores)]
    return trial.id, [round(float(number), 6) for number in numbers]


@pytest.mark.parametrize("model", MODELS)
def test_an_id_keeps_its_recorded_losses(model):
    """If the losses differ, raise the model's, method's or trainer's revision. Never edit an id's entry."""
    trial_id, numbers = record(model)
    recorded = json.loads(RECORDED.read_text())
    assert trial_id in recorded, f"Stored results are orphaned. If a revision rose, add: {trial_id}: {numbers}"
    assert numbers == pytest.approx(recorded[trial_id], rel=2e-3, abs=5e-3)
