"""What the figures share: their look, their panels, and access to a sweep's data and weights."""

import math
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from matplotlib import colormaps
from matplotlib.animation import Animation
from matplotlib.figure import Figure

from orchestrator.analysis.arms import ArmResult
from orchestrator.analysis.arrangement import naming_axes
from orchestrator.analysis.naming import UNPAIRED, phrase
from orchestrator.analysis.notes import cautions
from orchestrator.analysis.results import SweepResults
from orchestrator.reporting.figures.frame import SMALL_POINTS, frame, keys_of
from orchestrator.store.tensors import Weights
from skeletal.code import components
from skeletal.code.components import is_reference
from skeletal.errors import SkeloptError

if TYPE_CHECKING:
    from search_spaces.trials.catalog import Catalog
    from skeletal.data.dataset import Dataset
    from skeletal.methods.base import Method
    from skeletal.training.trial import Trial

Drawn = Iterator[tuple[str, Figure | Animation]]
STYLE: dict[Any, Any] = {
    "text.parse_math": False,  # a dollar sign in a label is a dollar sign
    "font.size": 8,
    **dict.fromkeys(("axes.titlesize", "legend.title_fontsize"), 8),
    **dict.fromkeys(("xtick.labelsize", "ytick.labelsize", "legend.fontsize"), SMALL_POINTS),
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.borderaxespad": 0,
    "legend.columnspacing": 1.2,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#555555")
MARKERS = "osD^vP<X>*hp"  # for print in grey
MOST_PANELS = 12
COLUMN, PAGE = 3.4, 7.0  # inches: the widths at which papers print figures


def colour(index: int, count: int = 0) -> Any:
    return (
        COLOURS[index % len(COLOURS)] if count <= len(COLOURS) else colormaps["tab20"](index * 2 % 20 + index // 10 % 2)
    )


def line_style(index: int, count: int) -> dict[str, Any]:
    return {"color": colour(index, count), "marker": MARKERS[index % len(MARKERS)]}


def panels(
    count: int, across: int | None = None, size: tuple[float, float] = (3.4, 2.3), **options: Any
) -> tuple[Figure, list[Any]]:
    """A few are stacked, to fit a column. `size` is a panel's in inches; they narrow to fit a page."""
    across = min(across or (1 if count <= 3 else 2 if count == 4 else 3), count)
    down = math.ceil(count / across)
    figure = Figure(figsize=(min(max(size[0] * across, COLUMN), PAGE), size[1] * down), layout="constrained")
    axes = list(figure.subplots(down, across, squeeze=False, **options).flat)
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def first(count: int, of: int, what: str) -> str:
    """For a caption, if a figure has no room for all."""
    return f" The first {count} of {of} {what}." * (count < of)


def wrap(text: str, width: int = 34) -> str:
    return textwrap.fill(text, width)


class Scene:
    def __init__(self, results: SweepResults, catalog: "Catalog | None" = None, data: Path | None = None) -> None:
        self.results, self._catalog, self._ours = results, catalog, catalog is not None
        self._root = data or (Path(results.manifest.data) if results.manifest.data else None)

    @property
    def complete_arms(self) -> list[ArmResult]:
        return [arm for arm in self.results.arms if arm.complete]

    @property
    def on(self) -> str:
        """The end of a title: the dataset, if there is only one."""
        first, *others = self.results.manifest.datasets
        return "" if others else f" on {self.called(first)}"

    def called(self, dataset: str) -> str:
        record = self.results.manifest.datasets[dataset]
        return record.name + " data" * record.synthetic

    def name(self, arm: ArmResult, but: tuple[str, ...] = ()) -> str:
        return phrase(arm.labels, [axis for axis in naming_axes(self.results, self.results.shown) if axis not in but])

    def facets(
        self, arms: list[ArmResult], axes: list[str], apart: tuple[str, ...] = ()
    ) -> dict[str, dict[str, ArmResult]]:
        """Panels' titles, each with its arms by name. Axes go to the panels while colours would run out."""
        axes = naming_axes(self.results, axes)
        outer = [axis for axis in axes if axis in (*UNPAIRED, *apart)]
        inner = [axis for axis in axes if axis not in outer]
        while len(inner) > 1 and len({phrase(arm.labels, inner) for arm in arms}) > len(COLOURS):
            outer.append(inner.pop(0))
        found: dict[str, dict[str, ArmResult]] = {}
        for arm in arms:
            found.setdefault(phrase(arm.labels, outer), {})[phrase(arm.labels, inner)] = arm
        return found

    def titled(
        self, figure: Figure, title: str, caption: str = "", keys_title: str = "", keys: dict[str, Any] | None = None
    ) -> Figure:
        """The legend has `keys`, or else all that is labelled. Warnings go with the figure wherever it is pasted."""
        keys = keys_of(figure) if keys is None else keys
        frame(
            figure, title, [caption, *cautions(self.results)], keys if keys_title or len(keys) > 1 else {}, keys_title
        )
        return figure

    @property
    def catalog(self) -> "Catalog":
        from search_spaces.trials.catalog import Catalog

        self._catalog = self._catalog or Catalog(self._root)
        return self._catalog

    def dataset(self, name: str) -> "Dataset":
        from search_spaces.language.document import read_document
        from skeletal.data.registry import DATASETS

        if not self._ours and name not in DATASETS and read_document(Path(name)).data.get("reader"):
            raise SkeloptError("it needs your own reader, which a store never gets to run. Its sweep draws it.")
        dataset = self.catalog.dataset(name)
        if dataset.fingerprint != self.results.manifest.datasets[name].fingerprint:
            raise SkeloptError(f"{dataset.name} has changed since the sweep.")
        return dataset

    def trained(self, arm: ArmResult) -> "tuple[Trial, Method]":
        """The arm's first trial, with its saved weights."""
        from search_spaces.trials.grid import overlay
        from skeletal.evaluation.weights import restore
        from skeletal.methods.building import build_method
        from skeletal.transforms.windows import CPU

        self.dataset(arm.record.settings["dataset"])
        pick = (arm.record.searches[0].pick if arm.record.searches else None) or {}
        if any(map(is_reference, [*arm.record.settings.values(), *pick.values()])) and not self._ours:
            raise SkeloptError("it needs your own code, which a store never gets to run. Its sweep draws it.")
        settings = self.catalog.settings(overlay(arm.record.settings, pick))
        trial = self.catalog.trials(settings, self.catalog.folds(settings)[:1], 1, ())[0]
        if (weights := Weights(self.results.files).get(arm.record.trials[0] or "")) is None:
            raise SkeloptError("it needs weights that the store does not hold.")
        with components.using(settings.code):
            method = build_method(settings, self.catalog.shape(settings), trial.key)
            return trial, restore(method, weights, CPU).requires_grad_(False)
