"""An exported model at work. New files go through the very functions that its training data went through."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from safetensors.torch import load
from torch import Tensor

from skeletal.data.dataset import Clip, Floats, Note
from skeletal.data.gaps import mend
from skeletal.data.reading import Reading
from skeletal.data.reading.new_files import ARRAY, Source, new_clips, passed_through, uncut
from skeletal.errors import SkeloptError
from skeletal.evaluation.fusion import fused
from skeletal.evaluation.metrics import decide
from skeletal.methods.skelter import Denoising
from skeletal.serving.batches import in_batches
from skeletal.serving.model_file import Code, Description, read_model_file
from skeletal.serving.served import Served
from skeletal.serving.timeline import Timeline, timeline_of

Sources = Source | Iterable[Source]


@dataclass(frozen=True)
class Prediction:
    clip: str
    label: str | None  # None if the clip is unusable, or the model's output is not finite
    probabilities: dict[str, float]
    note: str = ""
    frames: int = 0


class Denoised(NamedTuple):
    positions: Floats  # (frames, joints, 2 or 3) in the file's own axes and units; NaN where nobody was there
    frames: list[int]  # the file's own frame numbers, or else its rows from 0


def check_onnx(reading: Reading, as_read: bool) -> None:
    """Raises for what stands in its way and is known before any training."""
    if lacking := [name for name in ("onnx", "onnxscript", "onnxruntime") if not find_spec(name)]:
        raise SkeloptError(f"ONNX needs {', '.join(lacking)}. Install skelopt's extra: pip install 'skelopt[onnx]'")
    if reading.reader and not as_read:
        raise SkeloptError(
            f"The training files went through {Path(reading.reader).name}, which a graph cannot hold. With --as-read "
            "(as_read=True), the graph takes what that reader returns."
        )


def _each(source: Sources) -> Iterable[tuple[Source, int | None]]:
    if isinstance(source, str | os.PathLike | np.ndarray):
        return [(source, None)]
    return ((one, number) for number, one in enumerate(source))


def _array_name(number: int | None) -> str:
    return ARRAY if number is None else f"{ARRAY} {number}"


class TrainedModel:
    """A source is a file or folder like the training data's, or an array (frames, joints, 2 or 3) in its axes.

    `predict` and `embed` also take a list of them, which they work through in batches.
    """

    def __init__(self, path: str | Path, code: Code | Sequence[Code] = (), as_read: bool = False) -> None:
        self._take(read_model_file(Path(path), code if isinstance(code, list | tuple) else [code]), path, as_read)

    @classmethod
    def of(cls, models: Sequence[tuple[Description, bytes]], name: str, as_read: bool = False) -> Self:
        """Of what would go into a file."""
        (model := cls.__new__(cls))._take([(own, load(weights)) for own, weights in models], name, as_read)
        return model

    def _take(self, found: Sequence[tuple[Description, Mapping[str, Tensor]]], path: str | Path, as_read: bool) -> None:
        self.as_read = as_read
        self.members = [Served(description, weights, path) for description, weights in found]  # several, if fused
        first = self.members[0]
        own, self.method, self.device = first.description, first.method, first.device
        self.normalization = first.normalization
        self.description, self.settings, self.layout, self.classes = own, own.settings, own.layout, own.classes

    def _reading(self, source: Source) -> Reading:
        reading = self.description.reading
        if isinstance(source, np.ndarray) and reading.reader and not self.as_read:
            raise SkeloptError(
                f"The training files went through {Path(reading.reader).name}, which an array would miss. Give the "
                "file's path, or load the model with as_read=True and give what that reader returns."
            )
        return reading

    def _clips(self, source: Source, number: int | None) -> Iterator[Clip | Note]:
        """`number` is its place in a list, which names an array."""
        return new_clips(source, self._reading(source), self.layout, _array_name(number))

    def _forgiven(self, source: Source, number: int | None) -> Iterator[Clip | Note]:
        try:
            yield from self._clips(source, number)
        except SkeloptError as error:
            if number is None:
                raise
            yield Note(_array_name(number) if isinstance(source, np.ndarray) else str(source), "left out", str(error))

    def _usable(self, source: Source, number: int | None) -> list[Clip]:
        clips = list(self._clips(source, number))
        if not (usable := [clip for clip in clips if isinstance(clip, Clip)]):
            raise SkeloptError(
                "; ".join(f"{note.clip}: {note.reason}" for note in clips if isinstance(note, Note)) + "."
            )
        return usable

    def _means(self, clips: Sequence[Clip], what: str) -> list[Floats]:
        """Each member's. Normalising can take longer than a small model, so those that do it alike share it."""
        alike = {member.cutting: member for member in self.members}
        windows = {cutting: member.cut(clips) for cutting, member in alike.items()}
        return [member.means(windows[member.cutting], what) for member in self.members]

    def _probabilities(self, clips: Sequence[Clip]) -> Floats:
        each = np.stack(self._means(clips, "probabilities"))
        return fused(each, [member.description.weight for member in self.members])

    def _features(self, clips: Sequence[Clip]) -> Floats:
        return np.concatenate(self._means(clips, "features"), 1)

    def predict(self, source: Sources) -> list[Prediction]:
        """One for each clip; most files hold one. In a list, a file that cannot be read gets one with a `note`."""
        found, clips = [], (clip for one in _each(source) for clip in self._forgiven(*one))
        for clip, mean in in_batches(clips, self._probabilities):
            if isinstance(clip, Note):
                found.append(Prediction(clip.clip, None, {}, clip.reason))
            elif (best := int(decide(mean[None])[0])) < 0:
                found.append(Prediction(clip.name, None, {}, "the model's output is not finite"))
            else:
                shares = dict(zip(self.classes, mean.tolist(), strict=True))
                found.append(Prediction(clip.name, self.classes[best], shares, frames=len(clip.positions)))
        return found

    def timeline(self, source: Source, span: int | Sequence[int] = (), min_confidence: float = 0) -> list[Timeline]:
        """What happens when: one for each recording; most files hold one.

        `span` is the length in frames of the stretches that are classified, or several. The default follows the
        training clips. A frame whose likeliest class stays under `min_confidence` gets no label.
        """
        reading, asked = self._reading(source), np.ravel(span).tolist()
        if not all(isinstance(own, int) and own >= reading.min_frames for own in asked):
            raise SkeloptError(f"A span is a whole number of frames, {reading.min_frames} or more; not {span}.")
        if not 0 <= min_confidence <= 1:
            raise SkeloptError(f"min_confidence is a probability, from 0 to 1; not {min_confidence}.")
        spans = sorted({max(own, reading.min_frames) for own in asked or self.members[0].spans})

        def classify(stretches: Iterator[Clip]) -> Iterator[Floats]:
            mended = (mend(own, self.layout, reading.min_frames)[0] for own in stretches)
            return (mean for _, mean in in_batches(mended, self._probabilities))

        recordings = uncut(source, reading, self.layout)
        return [timeline_of(own, self.classes, spans, min_confidence, classify) for own in recordings]

    def embed(self, source: Sources) -> dict[str, Floats]:
        """Each usable clip's features: the mean over its windows. Those of fused models stand side by side."""
        found, clips = {}, (clip for one in _each(source) for clip in self._usable(*one))
        for clip, features in in_batches(clips, self._features):
            if isinstance(clip, Note):
                raise SkeloptError(clip.reason)
            found[clip.name] = features
        return found

    def to_onnx(self) -> bytes:
        """One graph from an array, as `predict` takes it, to the probabilities."""
        check_onnx(reading := self.description.reading, self.as_read)
        from skeletal.serving.graph.joining import checked

        def predict(array: Floats) -> Floats:
            ((_, found),) = in_batches(new_clips(array, reading, self.layout), self._probabilities)
            return np.broadcast_to(found, len(self.classes))

        return checked(self.members, predict)

    def denoise(self, source: Source) -> Denoised:
        """The source as one movement, with noise taken out and missing joints filled in. Needs a SKELTER model."""
        if not isinstance(self.method, Denoising):
            raise SkeloptError(f"Only the skelter method denoises; this model's is {self.settings['method']}.")
        if self.members[1:] or self.layout.joints != self.members[0].layout.joints:
            raise SkeloptError("A model that is fused, or fine-tuned from one of other joints, cannot denoise.")
        return Denoised(*passed_through(source, self._reading(source), self.layout, self.members[0].denoise))
