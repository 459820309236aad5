"""A dataset in memory: right-handed, z up, with the camera looking from +y."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from skeletal.data.layouts import Layout

Floats = NDArray[np.float32]
Ints = NDArray[np.int64]


@dataclass(frozen=True)
class Clip:
    name: str
    positions: Floats  # (frames, joints, 3)
    label: str
    columns: Mapping[str, str]  # `subject`, and whatever else a split can be made by
    group: str | None = None  # clips that share one stay in one fold


@dataclass(frozen=True)
class Note:
    """What was done to one clip, and why."""

    clip: str
    action: str  # "left out" or "repaired"
    reason: str


@dataclass(frozen=True)
class PublishedSplit:
    column: str
    train: frozenset[str]  # the values of that column that train


@dataclass(frozen=True, eq=False)
class Dataset:
    name: str
    layout: Layout
    clips: Sequence[Clip]
    window: int  # the default window length
    notes: Sequence[Note] = ()
    splits: Mapping[str, PublishedSplit] = field(default_factory=dict)
    synthetic: bool = False

    @cached_property
    def classes(self) -> tuple[str, ...]:
        return tuple(sorted({clip.label for clip in self.clips}))

    @cached_property
    def labels(self) -> Ints:
        number = {label: index for index, label in enumerate(self.classes)}
        return np.array([number[clip.label] for clip in self.clips], dtype=np.int64)

    @cached_property
    def digests(self) -> list[str]:
        """A hash of each clip's positions."""
        return [hashlib.sha256(clip.positions.astype("<f4").tobytes()).hexdigest() for clip in self.clips]

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can change a result. File names, folders and the files' formatting do not enter it."""
        table = [[clip.label, clip.group, dict(clip.columns)] for clip in self.clips]
        splits = {name: [split.column, sorted(split.train)] for name, split in self.splits.items()}
        content = json.dumps([self.layout.joints, self.digests, table, splits], sort_keys=True)
        return hashlib.sha256(content.encode()).hexdigest()[:20]

    def column(self, name: str) -> list[str]:
        return [clip.columns[name] for clip in self.clips]

    def describe(self) -> str:
        subjects = len(set(self.column("subject")))
        origin = " (generated; not real data)" if self.synthetic else ""
        return f"{self.name}{origin}: {len(self.clips)} clips, {len(self.classes)} classes, {subjects} subjects"


def summarise(notes: Sequence[Note]) -> list[str]:
    """One line per kind of note, with its count."""
    counts = Counter((note.action, note.reason) for note in notes)
    return [f"{count} {action}: {reason}" for (action, reason), count in sorted(counts.items())]
