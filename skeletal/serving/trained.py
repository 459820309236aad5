"""An exported model at work. New files go through the very functions that its training data went through."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch

from skeletal.data.axes import to_file, to_inside
from skeletal.data.dataset import Clip, Floats, Note
from skeletal.data.formats.recording import Recording
from skeletal.data.gaps import mend
from skeletal.data.reading import clips_of, zeros_as_missing
from skeletal.data.windows import cut, normalise
from skeletal.errors import SkeloptError
from skeletal.evaluation.scoring import SCORING_BATCH, decide
from skeletal.methods import method_for
from skeletal.methods.skelter import Denoising
from skeletal.serving.model_file import read_model_file
from skeletal.transforms.rotation import about, bearings, rotate, vertical

Source = str | Path | np.ndarray[Any, Any]


@dataclass(frozen=True)
class Prediction:
    clip: str
    label: str | None  # None if the clip is unusable, or the model's output is not finite
    probabilities: dict[str, float]
    note: str = ""


class Denoised(NamedTuple):
    positions: Floats  # (frames, joints, 2 or 3) in the file's own axes and units; NaN where nobody was there
    frames: list[int]  # the file's own frame numbers, or else its rows from 0


class TrainedModel:
    """A source is a file or folder like the training data's, or an array (frames, joints, 2 or 3) in its axes."""

    def __init__(self, path: str | Path, code: str | Path | Sequence[str | Path] = ()) -> None:
        self.description, weights = read_model_file(Path(path), [code] if isinstance(code, str | Path) else code)
        self.settings, self.layout, self.classes = (
            self.description.settings,
            self.description.layout,
            self.description.classes,
        )
        try:
            self.method = method_for(self.settings)(self.settings, self.description.shape)
            self.method.load_state_dict(weights)
        except (RuntimeError, TypeError, ValueError) as error:
            raise SkeloptError(f"{path}: its weights do not fit its model: {error}") from None
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.method.to(self.device).eval().requires_grad_(False)

    def _read(self, source: Source) -> tuple[Recording, Path]:
        if isinstance(source, np.ndarray):
            path, expected = Path("array"), len(self.layout.joints)
            if source.ndim != 3 or source.shape[1] != expected:
                raise SkeloptError(f"Expected an array of shape (frames, {expected}, 2 or 3), not {source.shape}.")
            recording = Recording(zeros_as_missing(source.astype(np.float64), self.layout))
        else:
            recording = self.description.reading.read(path := Path(source), self.layout)
        if (found := recording.positions.shape[2]) != 3 - self.layout.flat:
            raise SkeloptError(f"{path} is {found}D, but the model was trained on {3 - self.layout.flat}D data.")
        return recording, path

    def _clips(self, source: Source) -> Iterator[Clip | Note]:
        """Each is a usable clip, or the note that says why one is not."""
        recording, path = self._read(source)
        if not any(recording.per_frame.get("label", [])):  # an empty label column parts nothing
            recording.per_frame.pop("label", None)
        for item in clips_of(recording, path, str(path), self.description.reading.up):
            yield mend(item, self.layout)[0] if isinstance(item, Clip) else item

    def _facing(self, windows: torch.Tensor) -> torch.Tensor:
        """A T1 model has only ever seen people who face the camera."""
        heading = bearings(windows, self.layout).heading * (self.settings.condition == "T1")
        return about(vertical(heading), -heading)

    def _per_window(self, clip: Clip, what: str) -> Floats:
        normalised = normalise(clip.positions, self.layout, self.settings.normalization).positions
        windows = torch.from_numpy(cut(normalised, self.description.shape.frames, self.settings.padding))
        parts = (part.to(self.device) for part in windows.split(SCORING_BATCH))
        return torch.cat([getattr(self.method, what)(rotate(x, self._facing(x))) for x in parts]).float().cpu().numpy()

    def predict(self, source: Source) -> list[Prediction]:
        """One for each clip in the source; most files hold one."""
        found = []
        for clip in self._clips(source):
            if isinstance(clip, Note):
                found.append(Prediction(clip.clip, None, {}, clip.reason))
                continue
            mean = self._per_window(clip, "probabilities").mean(0)
            best, shares = int(decide(mean[None])[0]), dict(zip(self.classes, mean.tolist(), strict=True))
            found.append(
                Prediction(clip.name, self.classes[best], shares)
                if best >= 0
                else Prediction(clip.name, None, {}, "the model's output is not finite")
            )
        return found

    def embed(self, source: Source) -> dict[str, Floats]:
        """Each usable clip's features: the mean over its windows."""
        clips = list(self._clips(source))
        if not (usable := [clip for clip in clips if isinstance(clip, Clip)]):
            raise SkeloptError(
                "; ".join(f"{note.clip}: {note.reason}" for note in clips if isinstance(note, Note)) + "."
            )
        return {clip.name: self._per_window(clip, "features").mean(0) for clip in usable}

    def _denoise_clip(self, positions: Floats) -> Floats:
        """Every frame, the tail too: a last window that overlaps the one before covers it."""
        assert isinstance(self.method, Denoising)
        normalised, length = (
            normalise(positions, self.layout, self.settings.normalization),
            self.description.shape.frames,
        )
        starts = [max(min(k * length, len(positions) - length), 0) for k in range(math.ceil(len(positions) / length))]
        result = np.empty_like(positions)
        for start in starts:
            piece = normalised.positions[start : start + length]
            window = torch.from_numpy(cut(piece, length, self.settings.padding)).to(self.device)
            facing = self._facing(window)
            result[start : start + length] = rotate(self.method.denoise(rotate(window, facing)), facing.mT)[
                0, : len(piece)
            ].cpu()
        return normalised.undo(result)

    def denoise(self, source: Source) -> Denoised:
        """The source as one movement, with noise taken out and missing joints filled in. Needs a SKELTER model."""
        if not isinstance(self.method, Denoising):
            raise SkeloptError(f"Only a skelter model denoises; this is {self.settings.model}.")
        (recording, path), up = self._read(source), self.description.reading.up
        frames = np.arange(len(recording.positions)) if recording.frames is None else recording.frames
        order = np.argsort(frames, kind="stable") if len(set(frames)) == len(frames) else np.arange(len(frames))
        positions = to_inside(recording.positions[order], up)
        if isinstance(clip := mend(Clip(str(path), positions, "", {}), self.layout)[0], Note):
            raise SkeloptError(f"{path} cannot be denoised: {clip.reason}.")
        result = np.full_like(positions, np.nan)
        result[clip.start : clip.start + len(clip.positions)] = self._denoise_clip(clip.positions)
        return Denoised(to_file(result, up, self.layout.flat), frames[order].tolist())
