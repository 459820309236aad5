"""Accuracy of a trained model on each test set. Scoring is in fp32 on the plain path, whatever the training used."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch

from skeletal.data.dataset import Floats, Ints
from skeletal.data.windows import Windows
from skeletal.keys import derive
from skeletal.methods import Method
from skeletal.training.trial import Score, Trial
from skeletal.transforms.held_out import as_test_set

SCORING_BATCH = 256


def device_name(device: torch.device) -> str:
    return torch.cuda.get_device_name(device) if device.type == "cuda" else "cpu"


def decide(probabilities: Floats) -> Ints:
    """The likeliest class of each row, or -1, which is always wrong, where the row is not finite."""
    return np.where(np.isfinite(probabilities).all(1), probabilities.argmax(1), -1)


def per_clip(probabilities: Floats, clips: Ints) -> tuple[Ints, Floats]:
    """Where each clip's first window lies, and the mean of its windows' probabilities. `clips` is sorted."""
    _, first, counts = np.unique(clips, return_index=True, return_counts=True)
    return first, (np.add.reduceat(probabilities, first) / counts[:, None]).astype(np.float32)


def macro_f1(labels: Ints, predictions: Ints) -> float:
    """Over the classes that occur or are predicted. scikit-learn agrees, but takes each worker a second to import."""
    classes = max(labels.max(), predictions.max()) + 1
    hits = np.bincount(labels[labels == predictions], minlength=classes)
    totals = np.bincount(np.concatenate([labels, predictions[predictions >= 0]]), minlength=classes)
    return float(np.mean(2 * hits[totals > 0] / totals[totals > 0]))


def summarise(test_set: str, probabilities: Floats, labels: Ints, clips: Ints) -> Score:
    """From the windows' probabilities (windows, classes)."""
    first, means = per_clip(probabilities, clips)
    predictions, truth = decide(means), labels[first]
    accuracies = float(np.mean(predictions == truth)), float(np.mean(decide(probabilities) == labels))
    return Score(test_set, *accuracies, macro_f1(truth, predictions), clips[first], truth, predictions, means.max(1))


@torch.no_grad()
def _score_one(method: Method, name: str, trial: Trial, windows: Windows, device: torch.device) -> Score:
    test, seed, found = trial.fold.test, trial.settings.split_seed, []
    sums: dict[str, Any] = {}
    for start in range(0, len(test), SCORING_BATCH):
        chosen = test[start : start + SCORING_BATCH]
        x, numbers = torch.tensor(windows.positions[chosen], device=device), torch.tensor(chosen, device=device)
        shown = as_test_set(name, x, numbers, windows.layout, seed)
        found.append(method.probabilities(shown))
        for figure, pair in method.diagnose(name, x, shown, derive(seed, "diagnose", numbers)).items():
            sums[figure] = sums.get(figure, 0) + np.array(pair)
    result = summarise(name, torch.cat(found).float().cpu().numpy(), windows.labels[test], windows.clips[test])
    return replace(result, diagnostics={key: float(a / b) for key, (a, b) in sums.items() if b and np.isfinite(a)})


def score(method: Method, trial: Trial, windows: Windows, device: torch.device) -> list[Score]:
    return [_score_one(method, name, trial, windows, device) for name in trial.test_sets]
