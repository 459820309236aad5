"""Intervals and tests for cross-validation, as pure functions of arrays.

Folds share most of their training clips, so their scores vary less than independent trials would. Nadeau and
Bengio's correction multiplies the variance by 1/k + n_test/n_train, in place of 1/k.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

LEVEL = 0.95
Array = NDArray[np.float64]


class Estimate(NamedTuple):
    mean: float
    error: float | None  # the corrected standard error; None from a single replicate
    replicates: int

    def half_width(self, sides: int = 2) -> float | None:
        """Of the 95% interval, or with `sides=1` the distance to a one-sided 95% bound."""
        return None if self.error is None else float(stdtrit(self.replicates - 1, 1 - (1 - LEVEL) / sides)) * self.error

    def interval(self) -> tuple[float, float] | None:
        half = self.half_width()
        return None if half is None else (self.mean - half, self.mean + half)

    def p_value(self) -> float | None:
        """Two-sided, against a true mean of zero."""
        if self.error is None:
            return None
        if not self.error:
            # Equal differences leave the t-test nothing to divide by; the sign test still holds.
            return 1.0 if not self.mean else min(2.0 ** (1 - self.replicates), 1.0)
        return 2 * float(stdtr(self.replicates - 1, -abs(self.mean) / self.error))


def replicates(scores: Array) -> Array:
    """Scores (folds, seeds) as replicates: each fold's mean over seeds, or the seeds of a single split."""
    return scores.mean(1) if len(scores) > 1 else scores[0]


def _estimate(values: Array, overlap: float) -> Estimate:
    if len(values) < 2:
        return Estimate(float(values.mean()), None, len(values))
    variance = float(values.var(ddof=1)) if np.ptp(values) > 1e-12 else 0.0
    return Estimate(float(values.mean()), math.sqrt(variance * (1 / len(values) + overlap)), len(values))


def estimate(scores: Array, test_to_train: float) -> Estimate:
    """From scores (folds, seeds). A single split's interval covers the luck of training only, so is not corrected."""
    return _estimate(replicates(scores), test_to_train if len(scores) > 1 else 0)


def difference(scores: Array, baseline: Array, test_to_train: float) -> Estimate:
    """Paired fold by fold, or on a single split over the seeds that both have."""
    ours, theirs = replicates(scores), replicates(baseline)
    count = min(len(ours), len(theirs))
    return _estimate(np.round(ours[:count] - theirs[:count], 12), test_to_train if len(scores) > 1 else 0)


def holm(p_values: Sequence[float]) -> list[float]:
    """Adjusted so that the chance of any false finding among them stays at the level."""
    order = np.argsort(p_values, kind="stable")
    adjusted = np.maximum.accumulate(np.asarray(p_values)[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return [float(value) for value in adjusted[np.argsort(order)]]


def smallest_sufficient(scores: Sequence[Array], test_to_train: float, margin: float) -> tuple[int | None, int]:
    """For arms in rising order: the first that is shown to be within `margin` of the best, or None; and the best.

    The best is trivially within any margin of itself. It is named only if each arm before it is shown to fall short.
    """
    best = int(np.argmax([replicates(arm).mean() for arm in scores]))
    all_fall_short = True
    for index in range(best):
        gap = difference(scores[best], scores[index], test_to_train)
        if (reach := gap.half_width(sides=1)) is None:
            return None, best
        if gap.mean + reach <= margin:
            return index, best
        all_fall_short &= gap.mean - reach > margin
    if not best:  # nothing smaller to fall short, so it must itself be shown to be within the margin of the rest
        gaps = [difference(other, scores[0], test_to_train) for other in scores[1:]]
        all_fall_short = all((reach := gap.half_width(1)) is not None and gap.mean + reach <= margin for gap in gaps)
    return (best if all_fall_short else None), best
