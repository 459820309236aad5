"""Clips as the models meet them: normalised, then cut into windows of one length."""

from dataclasses import dataclass

import numpy as np

from skeletal.data.dataset import Clip, Dataset, Floats, Ints, Note
from skeletal.data.layouts import Layout
from skeletal.errors import SkeloptError

# A head lower than this share of its distance from the spine is tilted over 45 degrees.
UPRIGHT = 0.7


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


def centre(positions: Floats, layout: Layout) -> Floats:
    """(frames, joints, 3) with the spine at the origin in every frame."""
    return positions - positions[:, layout.index("spine"), None]


def body_scale(centred: Floats, layout: Layout) -> tuple[float, bool]:
    """The head's height in the first frame, and True; for a person who starts bent over, its distance, and False."""
    head = centred[:, layout.index("head")]
    height, distance = float(head[0, 2]), float(np.median(np.linalg.norm(head, axis=-1)))
    return (height, True) if height >= UPRIGHT * distance else (distance, False)


def cut(positions: Floats, length: int) -> Floats:
    """(frames, joints, 3) as (windows, length, joints, 3). A short clip repeats its last frame; a tail is dropped."""
    count = max(len(positions) // length, 1)
    frames = np.minimum(np.arange(count * length), len(positions) - 1)
    return positions[frames].reshape(count, length, *positions.shape[1:])


def scaling_notes(dataset: Dataset) -> list[Note]:
    reason = "starts bent over; scaled by the head's distance, not its height"
    bent = (clip for clip in dataset.clips if not body_scale(centre(clip.positions, dataset.layout), dataset.layout)[1])
    return [Note(clip.name, "repaired", reason) for clip in bent]


def normalise(clip: Clip, dataset: Dataset, normalization: str) -> Floats:
    centred = centre(clip.positions, dataset.layout)
    if normalization == "centre":
        return centred
    scale, _ = body_scale(centred, dataset.layout)
    if scale <= 0:
        raise SkeloptError(f"{dataset.name}, clip {clip.name}: the head lies on the spine, so it cannot be scaled.")
    return centred / np.float32(scale)


def make_cuts(dataset: Dataset, length: int) -> Cuts:
    counts = [max(len(clip.positions) // length, 1) for clip in dataset.clips]
    clips = np.repeat(np.arange(len(counts)), counts)
    return Cuts(dataset.labels[clips], clips)


def make_windows(dataset: Dataset, length: int, normalization: str = "head-height") -> Windows:
    cuts, start = make_cuts(dataset, length), 0
    positions = np.empty((len(cuts.clips), length, *dataset.clips[0].positions.shape[1:]), np.float32)
    for clip in dataset.clips:
        pieces = cut(normalise(clip, dataset, normalization), length)
        positions[start : start + len(pieces)] = pieces
        start += len(pieces)
    return Windows(cuts.labels, cuts.clips, positions, len(dataset.classes), dataset.layout)
