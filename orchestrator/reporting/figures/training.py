"""Figures from the trials' learning curves and predictions."""

from collections import defaultdict
from typing import Any

import numpy as np

from orchestrator.reporting.figures.canvas import Drawn, Scene, colour, panels, wrap

MOST_CURVES, CURVES_PER_ROW, MOST_DATASETS, MOST_NAMED_CLASSES = 36, 12, 6, 30


def learning_curves(scene: Scene) -> Drawn:
    arms = scene.complete_arms[:MOST_CURVES]
    curves: dict[str, dict[str, Any]] = defaultdict(dict)
    for row in scene.results.beside("curves", arms):
        curves[row["term"]][row["trial_id"]] = row
    if not curves:
        return
    rows = [arms[start : start + CURVES_PER_ROW] for start in range(0, len(arms), CURVES_PER_ROW)]
    figure, every = panels(len(rows) * len(curves), len(curves), size=(max(11 / len(curves), 3.2), 3))
    for axes, (own, term) in zip(every, ((own, term) for own in rows for term in curves), strict=True):
        for index, arm in enumerate(own):
            if found := [curves[term][trial] for trial in arm.record.trials if trial in curves[term]]:
                # Folds differ a little in length, so each is read at the first one's shares of training.
                steps = np.array(found[0]["steps"])
                values = [
                    np.interp(steps / steps[-1], np.divide(r["steps"], r["steps"][-1]), r["values"]) for r in found
                ]
                axes.plot(
                    steps, np.median(values, 0), color=colour(index, len(own)), lw=1.2, label=scene.name(arm) or "arm"
                )
        axes.set(xlabel="Step", ylabel=f"Training {term}")
    for number, own in enumerate(rows):
        lines = {line.get_label(): line for axes in every[number * len(curves) :][: len(curves)] for line in axes.lines}
        if len(own) > 1:
            last = every[(number + 1) * len(curves) - 1]
            last.legend(lines.values(), lines, loc="upper left", bbox_to_anchor=(1, 1), fontsize=7)
    scope = f" The first {len(arms)} arms." if len(arms) < len(scene.complete_arms) else ""
    yield (
        "",
        scene.titled(figure, "Learning curves", f"The median over each arm's trials, on its training batches.{scope}"),
    )


def confusion(scene: Scene) -> Drawn:
    """For each dataset, its first and its last arm."""
    results = scene.results
    test_set = results.study.test_sets[-1]
    for key, dataset in list(results.manifest.datasets.items())[:MOST_DATASETS]:
        own = [arm for arm in scene.complete_arms if arm.record.settings["dataset"] == key]
        if not (arms := list(dict.fromkeys(own[:1] + own[-1:]))):
            continue
        count, rows = len(dataset.classes), results.beside("predictions", arms)
        figure, every = panels(len(arms), size=(5.4, 4.6))
        for axes, arm in zip(every, arms, strict=True):
            counts, trials = np.zeros((count, count + 1)), set(arm.record.trials)  # the last column is "no answer"
            for row in rows:
                if row["test_set"] == arm.record.scored_as.get(test_set, test_set) and row["trial_id"] in trials:
                    np.add.at(counts, (row["labels"], row["predictions"]), 1)
            shares = 100 * counts[:, :count] / counts.sum(1, keepdims=True).clip(1)
            image = axes.imshow(shares, cmap="Blues", vmin=0, vmax=100)
            if count <= MOST_NAMED_CLASSES:
                names = [name[:24] for name in dataset.classes]
                axes.set_xticks(range(count), names, rotation=60, ha="right", rotation_mode="anchor", fontsize=7)
                axes.set_yticks(range(count), names, fontsize=7)
            axes.set(title=wrap(scene.name(arm, but=("dataset",))), xlabel="Predicted", ylabel="True")
        figure.colorbar(image, ax=every, shrink=0.7, label="Share of the true class (%)")
        title = f"Confusion on {dataset.name}, test set {test_set}"
        yield dataset.name, scene.titled(figure, title, "The table's first and last arm, over all folds and seeds.")
