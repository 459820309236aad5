"""Clips as the models meet them: normalised, then cut into windows of one length."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from skeletal.data.dataset import Dataset, Floats, Ints, Note
from skeletal.data.layouts import Layout
from skeletal.errors import SkeloptError

# A head lower than this share of its distance from the spine is tilted over 45 degrees.
UPRIGHT = 0.7
BENT = "starts bent over; scaled by the head's distance, not its height"


@dataclass(frozen=True, eq=False)
class Cuts:
    """What is known of the windows without touching a position; enough to make folds."""

    labels: Ints  # (windows,)
    clips: Ints  # (windows,) the clip that each is cut from


@dataclass(frozen=True, eq=False)
class Windows(Cuts):
    positions: Floats  # (windows, frames, joints, 3)
    classes: int
    layout: Layout


class Normalised(NamedTuple):
    positions: Floats  # (frames, joints, 3)
    origin: Floats  # (frames, 1, 3)
    scale: float

    def undo(self, positions: Floats) -> Floats:
        return positions * np.float32(self.scale) + self.origin


def never_seen(positions: Floats) -> frozenset[int]:
    """Once its gaps are filled, a clip lacks a joint in every frame or in none."""
    return frozenset(np.flatnonzero(np.isnan(positions[0, :, 0])).tolist())


def _origin(positions: Floats, layout: Layout) -> Floats:
    return layout.locate("spine", positions, never_seen(positions))[:, None]


def centre(positions: Floats, layout: Layout) -> Floats:
    """(frames, joints, 3) with the spine at the origin in every frame."""
    return positions - _origin(positions, layout)


def body_scale(centred: Floats, layout: Layout) -> tuple[float, bool]:
    """The head's height in the first frame, and True; for a person who starts bent over, its distance, and False."""
    head = layout.locate("head", centred, never_seen(centred))
    height, distance = float(head[0, 2]), float(np.median(np.linalg.norm(head, axis=-1)))
    return (height, True) if height >= UPRIGHT * distance else (distance, False)


def with_scaling_notes(dataset: Dataset) -> Dataset:
    bent = (clip for clip in dataset.clips if not body_scale(centre(clip.positions, dataset.layout), dataset.layout)[1])
    return replace(dataset, notes=[*dataset.notes, *(Note(clip.name, "repaired", BENT) for clip in bent)])


def normalise(positions: Floats, layout: Layout, normalization: str) -> Normalised:
    origin = _origin(positions, layout)
    centred = positions - origin
    scale = body_scale(centred, layout)[0] if normalization == "head-height" else float(np.nanmax(np.abs(centred)))
    if not scale > 0:
        raise SkeloptError("its head lies on its spine, so it cannot be scaled")
    centred[:, list(never_seen(positions))] = 0
    return Normalised(centred / np.float32(scale), origin, scale)


def cut(positions: Floats, length: int, padding: str = "last") -> Floats:
    """(frames, joints, 3) as (windows, length, joints, 3). A short clip is padded, and a tail is dropped."""
    frames = np.arange(max(len(positions) // length, 1) * length)
    frames = frames % len(positions) if padding == "loop" else np.minimum(frames, len(positions) - 1)
    return positions[frames].reshape(-1, length, *positions.shape[1:])


def make_cuts(dataset: Dataset, length: int) -> Cuts:
    counts = [max(len(clip.positions) // length, 1) for clip in dataset.clips]
    clips = np.repeat(np.arange(len(counts)), counts)
    return Cuts(dataset.labels[clips], clips)


def make_windows(dataset: Dataset, length: int, normalization: str = "head-height", padding: str = "last") -> Windows:
    cuts, start = make_cuts(dataset, length), 0
    positions = np.empty((len(cuts.clips), length, len(dataset.layout.joints), 3), np.float32)
    for clip in dataset.clips:
        try:
            pieces = cut(normalise(clip.positions, dataset.layout, normalization).positions, length, padding)
        except SkeloptError as error:
            raise SkeloptError(f"{dataset.name}, clip {clip.name}: {error}.") from None
        positions[start : start + len(pieces)] = pieces
        start += len(pieces)
    return Windows(cuts.labels, cuts.clips, positions, len(dataset.classes), dataset.layout)
