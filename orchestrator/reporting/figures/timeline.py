"""A recording's timeline: its labels as a ribbon, over a lane for each class with its probability."""

import io
import warnings
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from matplotlib import rc_context
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

from orchestrator.reporting.figures.canvas import PAGE, STYLE, colour, first
from orchestrator.reporting.figures.frame import LETTER_WIDTH, SMALL_POINTS, frame
from skeletal.errors import SkeloptError

if TYPE_CHECKING:
    from skeletal.serving.timeline import Timeline

MOST_LANES, LANE_INCHES, MOST_LETTERS = 20, 0.22, 24
MOST_PARTED = 100  # segments; the lines between more would hide them
ENDINGS = ("png", "pdf", "svg")


def _short(label: str) -> str:
    return label if len(label) <= MOST_LETTERS else label[: MOST_LETTERS - 1] + "…"


def timeline_figure(timeline: "Timeline") -> Figure:
    x = np.asarray(timeline.frames if timeline.seconds is None else timeline.seconds, float)
    step = float(np.median(np.diff(x))) if len(x) > 1 else 1
    edges, named = np.append(x, x[-1] + step), [one for one in timeline.segments if one.label is not None]
    every = list(dict.fromkeys(str(one.label) for one in named))
    labels = timeline.labels
    lanes = sorted(sorted(every, key=labels.count, reverse=True)[:MOST_LANES], key=every.index)
    figure = Figure(figsize=(PAGE, 0.8 + LANE_INCHES * max(len(lanes), 1)), layout="constrained")
    ribbon, axes = figure.subplots(2, sharex=True, height_ratios=[1.3, max(len(lanes), 1)])
    letters_across = 0.85 * PAGE * 72 / (SMALL_POINTS * LETTER_WIDTH)
    bars, tints, outlines, fills = [], [], [], []  # an artist for each of thousands of segments would take long
    for segment in named:
        start, stop = np.searchsorted(timeline.frames, [segment.start, segment.end + 1])
        own = np.append(x[start:stop], min(edges[stop], x[stop - 1] + 3 * step))  # not across rows that are absent
        lane = lanes.index(segment.label) if segment.label in lanes else None
        tint = "#bbbbbb" if lane is None else colour(lane, len(lanes))
        bars.append((own[0], own[-1] - own[0]))
        tints.append(tint)
        if len(text := _short(str(segment.label))) < letters_across * np.ptp(own) / np.ptp(edges):
            ribbon.text((own[0] + own[-1]) / 2, 0.5, text, ha="center", va="center", size=SMALL_POINTS)
        if lane is not None:
            height = timeline.probabilities[start:stop, timeline.classes.index(lanes[lane])]
            outlines.append(np.column_stack([own.repeat(2), lane + 1 - 0.9 * np.pad(height.repeat(2), 1)]))
            fills.append(tint)
    ribbon.broken_barh(
        bars, (0, 1), facecolors=tints, alpha=0.55, edgecolor="white", lw=0.6 * (len(bars) <= MOST_PARTED)
    )
    ribbon.set_ylim(0, 1)
    axes.add_collection(PolyCollection(outlines, facecolors=fills, lw=0, zorder=2))
    for lane, label in enumerate(lanes):
        height = np.append(timeline.probabilities[:, timeline.classes.index(label)], np.nan)
        height[np.flatnonzero(np.diff(edges) > 15 * step) + 1] = np.nan
        axes.fill_between(edges, lane + 1, lane + 1 - 0.9 * height, step="post", color="#cccccc", lw=0)
        axes.axhline(lane + 1, color="#dddddd", lw=0.5, zorder=0)
    ribbon.set_axis_off()
    axes.set(
        xlim=edges[[0, -1]], ylim=(max(len(lanes), 1), 0), xlabel="Frame" if timeline.seconds is None else "Seconds"
    )
    axes.set_yticks(np.arange(len(lanes)) + 0.6, list(map(_short, lanes)))
    axes.tick_params(axis="y", length=0)
    caption = "A lane's height is its class's probability, from 0 to 1; it is coloured where that class is the label."
    frame(
        figure,
        f"Actions in {Path(timeline.clip).name}",
        [caption + first(len(lanes), len(every), "classes by duration")],
        {},
    )
    return figure


def picture(timeline: "Timeline", ending: str, dpi: int) -> bytes:
    if ending not in ENDINGS:
        raise SkeloptError(f"A timeline's picture is one of {', '.join(ENDINGS)}; not '{ending}'.")
    with rc_context(STYLE), warnings.catch_warnings(action="ignore"):
        timeline_figure(timeline).savefig(content := io.BytesIO(), format=ending, dpi=dpi)
    return content.getvalue()
