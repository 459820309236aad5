"""`skelopt compare`: paired differences from a baseline arm."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from orchestrator.analysis.formats import Table, show
from orchestrator.analysis.notes import describe, headline, label, pairing, warnings
from orchestrator.analysis.results import ArmResult, Results, check_metric
from orchestrator.analysis.statistics import LEVEL, Estimate, difference, holm
from orchestrator.analysis.tables import METRIC_NAMES, percent
from skeletal.errors import SkeloptError, suggest

if TYPE_CHECKING:
    import pandas as pd

# Arms that differ in these meet different test clips, so they make no default baseline.
UNPAIRED = ("dataset", "split", "folds", "split_seed")


def _same(value: Any, text: Any) -> bool:
    try:
        return float(value) == float(text)
    except (TypeError, ValueError):
        return show(text).lower() in (
            show(value).lower(),
            Path(show(value)).name.lower(),
            *("clean", "none") * (value is None),
        )


def _baseline_values(results: Results, baseline: Mapping[str, Any] | None) -> dict[str, Any]:
    axes, places = results.study.axes(), [place for arm in results.arms for place in arm.record.places]
    if not baseline:
        if not (free := [axis for axis in results.varying() if axis not in UNPAIRED]):
            raise SkeloptError(f"{results.study.name} has no two arms that were tested on the same folds.")
        return {free[-1]: places[0][free[-1]]}
    values = {}
    for axis, text in baseline.items():
        if axis not in axes:
            raise SkeloptError(f"--baseline: {results.study.name} has no axis '{axis}'. {suggest(axis, axes)}")
        known = list(dict.fromkeys(place[axis] for place in places))
        if not (matches := [value for value in known if _same(value, text)]):
            raise SkeloptError(f"--baseline: no arm has {axis}={text}. {suggest(text, map(show, known))}")
        values[axis] = matches[0]
    return values


def _pairs(results: Results, values: dict[str, Any]) -> list[tuple[ArmResult, ArmResult | None]]:
    """Each arm with its baseline: the arm that has these values and is like it in every other axis."""
    # Axes that move together with one of the baseline's cannot stay the same, and follow it.
    groups = ({name for step in group for name in step} for group in results.study.together)
    free = set(values).union(*(names for names in groups if names & values.keys()))
    held = [axis for axis in results.study.axes() if axis not in free]
    baselines: dict[tuple[Any, ...], ArmResult] = {}
    for arm in results.arms:
        for place in arm.record.places:
            fits = all(place[axis] == value for axis, value in values.items())
            if fits and baselines.setdefault(tuple(place[axis] for axis in held), arm) is not arm:
                raise SkeloptError(f"--baseline fits several arms. Also give: {', '.join(free - values.keys())}.")
    own = set(baselines.values())
    return [
        (arm, baselines.get(tuple(arm.record.places[0][axis] for axis in held)))
        for arm in results.arms
        if arm not in own
    ]


def _gap(arm: ArmResult, base: ArmResult | None, test_set: str, metric: str) -> Estimate | str:
    if base is None:
        return "no baseline arm"
    if pairing(arm) != pairing(base):
        return "other folds"
    if not arm.complete or not base.complete:
        return "incomplete"
    return difference(arm.scores(test_set, metric), base.scores(test_set, metric), arm.record.test_to_train)


def _p_text(p: float | None) -> str:
    return "" if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def comparison_table(
    results: Results, baseline: Mapping[str, Any] | None = None, test_sets: Sequence[str] = (), metric: str = "accuracy"
) -> Table:
    check_metric(metric)
    for name in test_sets:
        if name not in results.study.test_sets:
            raise SkeloptError(
                f"{results.study.name} has no test set '{name}'. {suggest(name, results.study.test_sets)}"
            )
    values, axes = _baseline_values(results, baseline), results.varying()
    pairs = _pairs(results, values)
    found = [(a, b, name, _gap(a, b, name, metric)) for a, b in pairs for name in test_sets or results.study.test_sets]
    if all(gap in ("other folds", "no baseline arm") for *_, gap in found):
        raise SkeloptError(f"No arm was tested on the same folds as {describe(values, values)}, so none can be paired.")
    raw = [gap.p_value() if isinstance(gap, Estimate) else None for *_, gap in found]
    adjusted = iter(holm([p for p in raw if p is not None]))
    body, records = [], []
    for (arm, base, name, gap), p in zip(found, raw, strict=True):
        corrected, mean = None if p is None else next(adjusted), None if isinstance(gap, str) else gap.mean
        finding = gap if isinstance(gap, str) else "one replicate" if p is None else "not shown"
        if mean and corrected is not None and corrected < 1 - LEVEL:
            finding = "better" if mean > 0 else "worse"
        low, high = (None if isinstance(gap, str) else gap.interval()) or (None, None)
        diverged = arm.diverged + (base.diverged if base else 0)
        numbers = {"difference": mean, "low": low, "high": high, "p": p, "p_holm": corrected, "diverged": diverged}
        records.append(arm.labels | {"test_set": name, **numbers, "finding": finding})
        text = "" if isinstance(gap, str) else percent(gap, "+") + "†" * bool(diverged)
        body.append(
            [*(label(axis, arm.labels[axis]) for axis in axes), name, text, _p_text(p), _p_text(corrected), finding]
        )
    notes = [
        "Paired mean difference ± 95% interval; t-test over folds with Nadeau and Bengio's correction, or over the "
        "seeds of a single split.",
        f"p (Holm) is corrected for the {sum(p is not None for p in raw)} tests in this table.",
        "'not shown' does not mean equal.",
    ]
    if any(record["diverged"] for record in records):
        notes.append("† Includes trials that diverged.")
    title = f"{headline(results)}; {METRIC_NAMES[metric]} against {describe(values, values)}, in points"
    header = [*axes, "test_set", "difference", "p", "p (Holm)", "finding"]
    return Table(title, header, body, len(axes) + 1, records, notes + warnings(results))


def compare(
    results: Results, baseline: Mapping[str, Any] | None = None, test_sets: Sequence[str] = (), metric: str = "accuracy"
) -> "pd.DataFrame":
    """A row per arm and test set. `baseline` gives axes' values, such as `{"condition": "T0"}`."""
    import pandas as pd

    return pd.DataFrame(comparison_table(results, baseline, test_sets, metric).records)
