"""What must be said beside a sweep's numbers, wherever they show."""

from collections.abc import Iterable
from typing import Any

from orchestrator.analysis.formats import show
from orchestrator.analysis.results import ArmResult, Results, short_name
from orchestrator.analysis.statistics import smallest_sufficient
from skeletal.settings import TEST_SETS

SHOWN_WHEN_FIXED = ("dataset", "model", "loss", "condition", "ratio", "split")


def label(axis: str, value: Any) -> str:
    return {("split", "window"): "window (leaks)", ("corruption", None): "clean"}.get((axis, value)) or show(value)


def describe(labels: dict[str, Any], axes: Iterable[str]) -> str:
    return ", ".join(f"{axis}={label(axis, labels[axis])}" for axis in axes if label(axis, labels[axis]) != show(None))


def headline(results: Results) -> str:
    """The study's name and its main fixed settings."""
    first, varying = results.arms[0], results.varying()
    values = first.record.settings | first.labels
    fixed = [
        name
        for name in SHOWN_WHEN_FIXED
        if name in values
        and name not in varying
        and all((arm.record.settings | arm.labels).get(name) == values[name] for arm in results.arms)
    ]
    values["model"] = short_name(values.get("model"), [])
    return f"{results.study.name}: {describe(values, fixed)}".removesuffix(": ")


def warnings(results: Results) -> list[str]:
    found = []
    if any(dataset.synthetic for dataset in results.manifest.datasets.values()):
        found.append("Synthetic data: these figures say nothing about real recordings.")
    if any(arm.record.settings["split"] == "window" for arm in results.arms):
        found.append("split=window leaks: windows of one clip lie on both sides, so its figures are too high.")
    corrupts = set(results.study.test_sets) - set(TEST_SETS) or any(
        arm.record.settings.get("corruption") for arm in results.arms
    )
    if corrupts and "normalization" in results.varying():
        found.append("Corruptions are in normalised units, so arms with different normalizations meet different ones.")
    return found + results.reader.damage_notes()


def method_notes(results: Results) -> list[str]:
    notes, counts = [], sorted({arm.record.folds for arm in results.arms} - {1})
    if counts:
        seeds = ", seeds averaged within a fold" if any(arm.record.seeds > 1 for arm in results.arms) else ""
        folds = " or ".join(map(str, counts))
        notes.append(f"Mean ± 95% interval over {folds} folds{seeds}, with Nadeau and Bengio's correction.")
    if single := [arm.record.seeds for arm in results.arms if arm.record.folds == 1]:
        many = "On a single split, ± is the 95% interval over seeds; it leaves out the choice of test clips."
        notes.append(many if max(single) > 1 else "One trial on a single split has no interval. Set seeds=3 or more.")
    if results.study.search:
        notes.append("Nested search: each fold's settings were picked on its training side only.")
    if diverged := sum(arm.diverged for arm in results.arms):
        notes.append(f"† Includes trials that diverged ({diverged} in all). They are scored as they ended.")
    if not all(arm.complete for arm in results.arms):
        notes.append("An arm with a failed or missing trial has no mean. See `skelopt status`.")
    return notes


def _verdict(arms: list[ArmResult], axis: str, test_set: str, margin: float) -> str:
    if not all(arm.complete for arm in arms):
        return f"no verdict on the {axis} while an arm is incomplete."
    scores = [arm.scores(test_set) for arm in arms]
    found, best = smallest_sufficient(scores, arms[0].record.test_to_train, margin / 100)
    target = f"within {margin:g} points of the best ({axis} {show(arms[best].labels[axis])}) on {test_set}"
    if found is None:
        return (
            f"the data cannot tell the smallest {axis} that is {target}. No significant difference is not equivalence."
        )
    if found == best and best:
        lead = f"{axis} {show(arms[best].labels[axis])} is the best on {test_set}"
        return f"{lead}, and each smaller one is more than {margin:g} points behind (one-sided 95% paired bounds)."
    return f"{axis} {show(arms[found].labels[axis])} is the smallest shown to be {target} (one-sided 95% paired bound)."


def groups_along(results: Results, axis: str) -> dict[str, list[ArmResult]]:
    """Arms that differ only in `axis`, under a description of what they share. An arm counts for each of its cells."""
    others = [name for name in results.varying() if name != axis]
    groups: dict[str, dict[Any, ArmResult]] = {}
    for arm in results.arms:
        for place in arm.record.places:
            shared = place | {"dataset": arm.labels["dataset"]}
            groups.setdefault(describe(shared, others), {}).setdefault(arm.labels[axis], arm)
    return {name: list(arms.values()) for name, arms in groups.items()}


def pairing(arm: ArmResult) -> tuple[Any, ...]:
    """Arms that agree in this were tested on the same clips, fold by fold."""
    settings = arm.record.settings
    window = settings.get("window") if settings["split"] == "window" else None
    return settings["dataset"], settings["split"], arm.record.folds, settings["split_seed"], window


def verdicts(results: Results) -> list[str]:
    """The answer to the study's `sufficient` question, for each group of arms that it applies to."""
    ask = results.study.sufficient
    if not ask or ask.axis not in results.varying() or ask.test_set not in results.study.test_sets:
        return []
    lines = []
    for name, arms in groups_along(results, ask.axis).items():
        numeric = [arm for arm in arms if isinstance(arm.labels[ask.axis], int | float)]
        if len(numeric) > 1 and len(set(map(pairing, numeric))) == 1:
            text = _verdict(sorted(numeric, key=lambda arm: arm.labels[ask.axis]), ask.axis, ask.test_set, ask.margin)
            lines.append(f"{name}: {text}" if name else text[0].upper() + text[1:])
    return lines
