"""Which rows a table has. A paper may arrange them its own way; it is named here, and loaded if a study asks."""

from collections.abc import Sequence
from pkgutil import resolve_name
from typing import Any

from orchestrator.analysis.arms import ArmResult
from orchestrator.analysis.naming import UNPAIRED, in_order, phrase
from orchestrator.analysis.results import SweepResults

# By the key under a study's `table` that turns each on.
ARRANGEMENTS = {"protocols": "orchestrator.papers.skelter.protocols:fold_protocols"}


def shown_arms(results: SweepResults) -> tuple[list[ArmResult], list[str]]:
    """The table's rows, and the axes that tell them apart."""
    arms, axes = results.arms, results.shown
    for key, arrange in ARRANGEMENTS.items():
        if getattr(results.study.table, key) and (arranged := resolve_name(arrange)(results)):
            arms, axes = arranged
    return in_order(arms, results.study.table.names), axes


def implied_axes(results: SweepResults, placed: Sequence[str]) -> set[str]:
    """Axes that move together with a placed one, which alone tells their group's steps apart."""
    found: set[str] = set()
    for group in results.study.together:
        if any(len({step.get(name) for step in group}) == len(group) for name in placed):
            found |= {name for step in group for name in step}
    arms, varying = shown_arms(results)
    rest = [name for name in varying if name in placed or name not in found]
    # An `include` can give a step's value to a further arm, and no cell may hold two.
    return found if len({tuple(arm.labels[name] for name in rest) for arm in arms}) == len(arms) else set()


def naming_axes(results: SweepResults, axes: Sequence[str]) -> list[str]:
    """Those that the study's own table has, so that sentences and legends call an arm as it does."""
    placed = [*(results.study.table.rows or ()), *results.study.table.columns]
    implied = implied_axes(results, placed)
    return [axis for axis in axes if axis in placed or axis not in implied]


def groups_along(results: SweepResults, axis: str) -> dict[str, list[ArmResult]]:
    """Arms that differ only in `axis`, under a description of what they share. An arm counts for each of its cells."""
    others = [name for name in results.varying() if name != axis]
    groups: dict[str, dict[Any, ArmResult]] = {}
    for arm in results.arms:
        for place in arm.record.places:
            # Datasets and users' code go by their short names.
            shared = place | {name: arm.labels[name] for name in ("dataset", "model") if name in arm.labels}
            groups.setdefault(phrase(shared, others), {}).setdefault(arm.labels[axis], arm)
    return {name: list(arms.values()) for name, arms in groups.items()}


def asked_cells(results: SweepResults) -> dict[ArmResult, list[dict[str, Any]]]:
    """Each arm's cells, with None where nothing was asked. On record is the default there, in which models differ."""
    study = results.study
    stated = {axis: study.values_of(axis) for axis in study.axes() if axis not in (*study.grid, *UNPAIRED)}
    return {
        arm: [place | {x: None for x in stated if place[x] not in stated[x]} for place in arm.record.places]
        for arm in results.arms
    }
