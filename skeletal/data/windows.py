"""Clips as the models meet them: normalised, then cut into windows of one length."""

from dataclasses import dataclass

import numpy as np

from skeletal.data.dataset import Clip, Dataset, Floats, Ints, Note
from skeletal.data.layouts import Layout
from skeletal.errors import SkeloptError

# A head lower than this share of its distance from the spine is tilted over 45 degrees.
UPRIGHT = 0.7


@dataclass(frozen=True, eq=False)
class Windows:
    positions: Floats  # (windows, frames, joints, 3)
    labels: Ints  # (windows,)
    clips: Ints  # (windows,) the clip that each was cut from
    classes: int
    layout: Layout
    notes: tuple[Note, ...] = ()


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


def _normalise(clip: Clip, dataset: Dataset, normalization: str, notes: list[Note]) -> Floats:
    centred = centre(clip.positions, dataset.layout)
    if normalization == "centre":
        return centred
    scale, upright = body_scale(centred, dataset.layout)
    if scale <= 0:
        raise SkeloptError(f"{dataset.name}, clip {clip.name}: the head lies on the spine, so it cannot be scaled.")
    if not upright:
        notes.append(Note(clip.name, "repaired", "starts bent over; scaled by the head's distance, not its height"))
    return centred / np.float32(scale)


def make_windows(dataset: Dataset, length: int, normalization: str = "head-height") -> Windows:
    notes: list[Note] = []
    pieces = [cut(_normalise(clip, dataset, normalization, notes), length) for clip in dataset.clips]
    clips = np.repeat(np.arange(len(pieces)), [len(piece) for piece in pieces])
    return Windows(
        np.concatenate(pieces), dataset.labels[clips], clips, len(dataset.classes), dataset.layout, tuple(notes)
    )
