"""SKELTER's figures beside its accuracies."""

from statistics import fmean

from orchestrator.analysis.arrangement import naming_axes
from orchestrator.analysis.formats import Table
from orchestrator.analysis.naming import label
from orchestrator.analysis.results import AT_ANGLE, SweepResults


def diagnostics_table(results: SweepResults) -> Table | None:
    """SKELTER's denoising error and its rotation heads' accuracy, on held-out clips."""
    axes, rows = naming_axes(results, results.shown), []
    if results.rows["diagnostics"].null_count == len(results.rows):
        return None
    for arm in (arm for arm in results.arms if arm.complete):
        found: dict[str, list[float]] = {}
        for name in arm.test_sets:
            for figure, value in (pair for own in results.diagnostics(arm, name) for pair in own.items()):
                if not figure.startswith(AT_ANGLE):
                    column = f"{name} error" if figure == "error_ratio" else f"{figure[0]} head"
                    found.setdefault(column, []).append(value)
        if found:
            rows.append(
                ([label(axis, arm.labels[axis]) for axis in axes], {key: fmean(own) for key, own in found.items()})
            )
    if not rows:
        return None
    columns = list(dict.fromkeys(key for _, found in rows for key in found))
    body = [[*labels, *(f"{found[key]:.2f}" if key in found else "" for key in columns)] for labels, found in rows]
    notes = ["error: the output's squared error over the input's; below 1 it denoises."] * any(
        "error" in c for c in columns
    )
    notes += ["head: its accuracy under ROT; chance is 1 / model.angle_classes."] * any("head" in c for c in columns)
    return Table("SKELTER on held-out clips; means over trials", [*axes, *columns], body, len(axes), [], notes)
