"""The results table: arms down the side, test sets across, or any other arrangement of the axes."""

from collections.abc import Sequence
from typing import Any

from orchestrator.analysis.arms import METRICS
from orchestrator.analysis.arrangement import implied_axes, shown_arms
from orchestrator.analysis.baselines import Choice
from orchestrator.analysis.cells import CLASS, COSTS, DROP, TEST_SET, Cell, cells, records
from orchestrator.analysis.comparison import BETTER, WORSE, Comparison, Contrast, compare_arms
from orchestrator.analysis.digits import large, percent
from orchestrator.analysis.findings import findings
from orchestrator.analysis.formats import Table, show
from orchestrator.analysis.naming import NAME, UNPAIRED, has, label
from orchestrator.analysis.notes import headline, method_notes, reference, warnings
from orchestrator.analysis.results import SweepResults
from orchestrator.analysis.verdicts import verdicts
from skeletal.errors import SkeloptError, suggest

Axes = Sequence[str] | None
Grid = dict[tuple[str, ...], dict[str, Cell]]  # by the row's labels and the column's heading
MARKS = {BETTER: "↑", WORSE: "↓"}


def _layout(results: SweepResults, known: list[str], rows: Axes, columns: Axes) -> tuple[list[str], list[str]]:
    """An axis that varies but was not placed goes down the side: a cell never pools arms."""
    varying, stated = shown_arms(results)[1], results.study.table
    for name in (*(rows or ()), *(columns or ())):
        if name not in known:
            raise SkeloptError(f"{results.study.name} has no axis '{name}'. {suggest(name, known)}")
    if both := set(rows or ()) & set(columns or ()):
        raise SkeloptError(f"{both.pop()} cannot be both a row and a column.")
    across = list(columns or [name for name in stated.columns if name in known and name not in (rows or ())])
    down = [name for name in rows or stated.rows or () if name in known]
    if stated.per_class and not rows and not columns and CLASS not in (*down, *across):
        down, across = [], [name for name in varying if name not in UNPAIRED]  # there are more classes than arms
    implied = implied_axes(results, [*down, *across])
    down += [*(name for name in varying if name not in implied), TEST_SET, *[CLASS] * stated.per_class]
    return [name for name in dict.fromkeys(down) if name not in across], across


def _grid(found: list[Cell], down: list[str], across: list[str], metric: str) -> Grid:
    grid: Grid = {}
    for cell in found:
        parts = (f"{name}=" * (name not in (TEST_SET, CLASS, NAME)) + label(name, cell.labels[name]) for name in across)
        grid.setdefault(tuple(label(name, cell.labels[name]) for name in down), {})[", ".join(parts) or metric] = cell
    ranks = [{value: k for k, value in enumerate(dict.fromkeys(column))} for column in zip(*grid, strict=True)]
    order = sorted(grid, key=lambda row: [rank[value] for rank, value in zip(ranks, row, strict=True)])
    return {row: grid[row] for row in order}


def _best(results: SweepResults, grid: Grid) -> set[tuple[int, str]]:
    """Rows and headings of the best in each column; in each row, if all arms lie across. A tie is as printed."""
    for by_column in (True, False):
        contests: dict[Any, dict[tuple[int, str], float]] = {}
        for number, row in enumerate(grid.values()):
            for heading, cell in row.items():
                if cell.estimate:
                    merit = round(100 * cell.estimate.mean, 1) * (-1 if cell.test_set == DROP else 1)
                    contests.setdefault((heading * by_column, cell.contest(results)), {})[number, heading] = merit
        if tops := [(own, max(own.values())) for own in contests.values() if len(own) > 1]:
            return {place for own, top in tops for place, merit in own.items() if merit == top}
    return set()


def _text(cell: Cell, spread: str, mark: str) -> str:
    arm = cell.arm
    if not cell.estimate and arm.complete and arm.record.fusion:  # it has no windows of its own
        return show(None)
    if not cell.estimate:
        return "no predictions" if arm.complete else f"incomplete ({arm.done}/{len(arm.record.trials)})"
    paper = "" if cell.published is None else f" [{cell.published:.1f}]"
    flags = mark + "†" * bool(arm.diverged) + "‡" * arm.optimistic
    return percent(cell.estimate, spread, cell.test_set == DROP) + flags + paper


def _about_arms(results: SweepResults, grid: Grid) -> list[tuple[str, list[str]]]:
    """The columns of ticks, costs and times. They need a row to be one arm."""
    style, arms = results.study.table, [{cell.arm for cell in row.values()} for row in grid.values()]
    if any(len(own) > 1 for own in arms):
        return []
    ticks = [(name, ["✓" * has(arm, values) for (arm,) in arms]) for name, values in style.ticks.items()]
    counts = {title: [getattr(arm.record, name) for (arm,) in arms] for name, title in COSTS.items()}
    costs = [(title, [show(None) if count is None else large(count) for count in own]) for title, own in counts.items()]
    times = [results.seconds(arm) for (arm,) in arms if style.times]
    seconds = "seconds", [show(None) if one is None else f"{one:.{int(one < 10)}f}" for one in times]
    return ticks + costs * style.costs + [seconds] * style.times


def _comparison(results: SweepResults, baseline: Choice, metric: str) -> tuple[Comparison | None, list[str]]:
    """A study may have nothing to pair, and a sweep of it may leave out its baseline. The table still shows."""
    try:
        return None if results.study.table.per_class else compare_arms(results, baseline, metric=metric), []
    except SkeloptError as error:
        if baseline:
            raise
        return None, [f"Nothing is compared. {error}"] * bool(results.study.table.baseline)


def _notes(
    results: SweepResults, found: list[Cell], comparison: Comparison | None, marked: bool, metric: str
) -> list[str]:
    style, notes = results.study.table, method_notes(results)
    if (metric == "macro_f1" or style.per_class) and any(arm.record.folds > 1 for arm in results.arms):
        notes.append("The folds' predictions are pooled, and their spread is the jackknife's.")
    if comparison and style.differences:
        notes.append(f"Δ: the paired difference from {comparison.baseline}, in points.")
    if comparison and marked:
        notes.append(f"↑ ↓ Better or worse than {comparison.baseline} (paired test, p < 0.05 after Holm's correction).")
    if any(cell.published is not None for cell in found):
        notes.append("In brackets: the published figure, at the paper's settings.")
    if any(cell.test_set == DROP for cell in found):
        notes.append(f"average: over the other test sets. drop: {style.drop_from} less that, in points.")
    if style.costs:
        notes.append("FLOPs: of one window's forward pass.")
    if style.times:
        notes.append("seconds: of one trial's training, as its share of its pack's time.")
    unused = [name for name in style.names if not any(arm.labels[NAME] == name for arm in results.arms)]
    unused += [name for name, values in style.ticks.items() if not any(has(arm, values) for arm in results.arms)]
    if unused:
        notes.append(f"No arm of this sweep has the settings of: {', '.join(unused)}.")
    return notes + warnings(results) + (verdicts(results) if metric == "accuracy" and not style.per_class else [])


def results_table(
    results: SweepResults,
    rows: Axes = None,
    columns: Axes = None,
    metric: str = "accuracy",
    baseline: Choice = None,
    **changes: Any,
) -> Table:
    """`changes` are keys of the study's `table`."""
    results = results.restyled(**changes) if changes else results
    style, found = results.study.table, cells(results, metric)
    down, across = _layout(results, list(found[0].labels), rows, columns)
    comparison, notes = _comparison(results, baseline, metric)
    grid = _grid(found, down, across, metric)
    headings = list(dict.fromkeys(heading for row in grid.values() for heading in row))

    def contrast(cell: Cell) -> Contrast:
        known = comparison.contrasts if comparison else {}
        return known.get((cell.arm.origin(cell.test_set), cell.test_set), Contrast(None, None))

    def mark(cell: Cell) -> str:
        return MARKS.get(contrast(cell).finding, "") * style.marks

    # Each column after the labels, as its heading and its cell in each row.
    texts = _about_arms(results, grid)
    places = {}
    for heading in headings:
        own, places[heading] = [row.get(heading) for row in grid.values()], len(down) + len(texts)
        texts.append((heading, [_text(cell, style.spread, mark(cell)) if cell else "" for cell in own]))
        if style.differences and any(gaps := [cell and contrast(cell).gap for cell in own]):
            texts.append(("Δ", [percent(gap.estimate(), style.spread, True) if gap else "" for gap in gaps]))
    measure = f"{'accuracy per class' if style.per_class else METRICS[metric]}, %"
    notes[:0] = [f"{measure[0].upper()}{measure[1:]}."] * bool(style.caption)
    return Table(
        style.caption or f"{headline(results)}; {measure}",
        [*down, *(heading for heading, _ in texts)],
        [[*labels, *(own[number] for _, own in texts)] for number, labels in enumerate(grid)],
        len(down),
        records(results, found, metric),
        notes + _notes(results, found, comparison, any(map(mark, found)), metric),
        [] if style.per_class else findings(results, found, comparison, metric),
        {(number, places[heading]) for number, heading in _best(results, grid)} if style.bold else set(),
        reference(results),
    )
