"""What a sweep found, in plain words: its best arm, and whether that beats the baseline."""

from typing import Any

from orchestrator.analysis.arms import METRICS
from orchestrator.analysis.arrangement import naming_axes, shown_arms
from orchestrator.analysis.cells import AVERAGE, Cell, average
from orchestrator.analysis.comparison import BETTER, WORSE, Comparison, Contrast
from orchestrator.analysis.digits import bounds
from orchestrator.analysis.naming import NAME, describe
from orchestrator.analysis.results import SweepResults
from orchestrator.analysis.settling import HOPELESS, what_would_settle
from orchestrator.analysis.statistics import ALPHA, difference
from search_spaces.language.model import Study

MOST_FINDINGS, MOST_TEST_SETS = 6, 3


def main_test_set(study: Study) -> str:
    """The one that the study is about."""
    wishes = study.sufficient and study.sufficient.test_set, study.search and study.search.objective
    return next((name for name in wishes if name and name in study.test_sets), study.test_sets[0])


def _test_sets(results: SweepResults, cells: list[Cell]) -> list[str]:
    known = list(dict.fromkeys(cell.test_set for cell in cells))
    main = AVERAGE if AVERAGE in known else main_test_set(results.study)
    several = len({cell.arm.pairing for cell in cells}) > 1 or len(known) > MOST_TEST_SETS
    return [main] if several else list(dict.fromkeys([main, *known]))


def _mean(cell: Cell) -> float:
    assert cell.estimate
    return cell.estimate.mean


class _Contest:
    """Cells that measure the same thing on the same clips."""

    def __init__(self, results: SweepResults, cells: list[Cell], comparison: Comparison | None, metric: str) -> None:
        self.results, self.cells, self.comparison, self.metric = results, cells, comparison, metric
        self.best = max(cells, key=_mean)
        axes = naming_axes(results, shown_arms(results)[1])
        self.differing = [axis for axis in axes if len({cell.labels[axis] for cell in cells}) > 1]
        self.shared = [axis for axis in axes if axis not in self.differing and (axis != NAME or len(cells) == 1)]
        # An average has the baselines of the test sets that it is of.
        name, clean = self.best.test_set, results.study.table.drop_from
        self.test_set = name if name != AVERAGE else next(one for one in results.study.test_sets if one != clean)
        self.by_arm = {cell.arm.origin(self.test_set): cell for cell in cells}

    def name(self, cell: Cell) -> str:
        return describe(cell.labels, self.differing) or "the first arm"

    def baseline_of(self, cell: Cell) -> Cell | None:
        """If it is in this contest."""
        found = self.comparison and self.comparison.contrasts.get((cell.arm.origin(self.test_set), self.test_set))
        return self.by_arm.get(found.base) if found and found.base else None

    def contrast(self, cell: Cell, base: Cell) -> tuple[Contrast, int]:
        """And how many tests it is one of: the table's if it is among them, or else this contest's."""
        comparison, key = self.comparison, (cell.arm.origin(self.test_set), cell.test_set)
        if comparison and key in comparison.contrasts and self.baseline_of(cell) is base:
            return comparison.contrasts[key], comparison.tests
        clean, tests = self.results.study.table.drop_from or "", len(self.cells) - 1
        ours, theirs = (
            average(one.arm, clean, self.metric)
            if one.test_set == AVERAGE
            else one.arm.sample(one.test_set, self.metric)
            for one in (cell, base)
        )
        assert ours and theirs
        gap = difference(ours, theirs)
        return Contrast(base.arm, gap, p_holm=None if (p := gap.p_value()) is None else p * tests), tests

    def against(self, base: Cell, called: str) -> str:
        contrast, tests = self.contrast(self.best, base)
        assert contrast.gap
        gap, interval = contrast.gap, contrast.gap.estimate().interval
        size = f"{100 * abs(gap.mean):.1f} points"
        if interval and contrast.finding == BETTER:
            return f", and beats {called} by {size} (95% interval {bounds(interval, ' to ')})"
        line = f", but its lead of {size} over {called} could be chance"
        line += f", as one of {tests} comparisons" * bool(interval and interval[0] > 0)
        needed = what_would_settle(self.best.arm, lambda expect: (expect(gap).p_value() or 0) * tests < ALPHA)
        return f"{line}. If the means hold, settling that takes {needed}" if needed else f"{line}. {HOPELESS}"

    def standing(self) -> str:
        """Against its baseline. Where that met another test, or there is none, the first row serves."""
        best, first = self.best, self.cells[0]
        if self.comparison and (base := self.baseline_of(best)):
            return self.against(base, f"the baseline ({self.comparison.baseline})")
        others, role = [cell for cell in self.cells if self.baseline_of(cell) is best], "the baseline"
        if not others and best is not first:
            return self.against(first, f"the first row ({self.name(first)})")
        if not others:
            others, role = self.cells[1:], "the first row"
        if behind := sum(self.contrast(cell, best)[0].finding == WORSE for cell in others):
            return f"; it is {role}, and clearly ahead of {behind} of the {len(others)} other arms"
        return f"; it is {role}, and its lead could be chance"

    def sentence(self) -> str:
        best, shared = self.best, describe(self.best.labels, self.shared)
        where = "On average over the other test sets" if best.test_set == AVERAGE else f"On {best.test_set}"
        where += f" ({shared})" * bool(shared)
        score = f"{100 * _mean(best):.1f}%" + "‡" * best.arm.optimistic
        if len(self.cells) == 1:
            interval = best.estimate and best.estimate.interval
            reach = f" (95% interval {bounds(interval, ' to ')})" if interval else ""
            return f"{where}, {METRICS[self.metric]} is {score}{reach}."
        ties = sum(abs(_mean(cell) - _mean(best)) < 1e-9 for cell in self.cells) > 1
        return f"{where}, {self.name(best)} {'ties for' if ties else 'scores'} highest, at {score}{self.standing()}."


def findings(results: SweepResults, cells: list[Cell], comparison: Comparison | None, metric: str) -> list[str]:
    """A sentence for each dataset, or if there is only one, for each of a few test sets."""
    if not results.complete:
        done = sum(arm.complete for arm in results.arms)
        return [f"No finding yet: {done} of {len(results.arms)} arms are complete."] * (done < len(results.arms))
    contests: dict[Any, list[Cell]] = {}
    for name in _test_sets(results, cells):
        for cell in (cell for cell in cells if cell.estimate and cell.test_set == name):
            contests.setdefault(cell.contest(results), []).append(cell)
    return [_Contest(results, own, comparison, metric).sentence() for own in list(contests.values())[:MOST_FINDINGS]]
