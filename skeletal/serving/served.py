"""One model of an exported file, from a clip to what it makes of it."""

from collections.abc import Hashable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from skeletal.code import components
from skeletal.code.generators import Generators
from skeletal.data.body import format_1_scale
from skeletal.data.dataset import Clip, Floats
from skeletal.data.layouts import Layout
from skeletal.errors import SkeloptError
from skeletal.evaluation.metrics import per_clip
from skeletal.evaluation.placing import device_for
from skeletal.evaluation.plain_data import pack
from skeletal.evaluation.scoring import SCORING_BATCH
from skeletal.evaluation.weights import ATTRIBUTES, restore, state_of
from skeletal.methods.base import Method
from skeletal.methods.building import build_method, shape_of
from skeletal.methods.skelter import Denoising
from skeletal.serving.model_file import Description
from skeletal.transforms.matching import matched
from skeletal.transforms.normalization import HeadHeight
from skeletal.transforms.sampling import Consecutive
from skeletal.transforms.windows import Windows, cut_clips

CPU_FRAMES = 2048  # in a batch; the activations of more fall out of the cache


class Format1HeadHeight(HeadHeight):
    def scale(self, centred: Floats, layout: Layout) -> float:
        return format_1_scale(centred, layout)


class Served:
    def __init__(self, own: Description, weights: Mapping[str, Tensor], path: str | Path) -> None:
        self.description, self.device = own, torch.device("cuda" if torch.cuda.is_available() else "cpu")
        self.settings, self.layout = own.settings, own.model_layout
        self.normalization = self.settings.make("normalization")
        if own.key is None and isinstance(self.normalization, HeadHeight):
            self.normalization = Format1HeadHeight()
        with components.using(self.settings.code):
            with components.blaming(f"Building {self.settings['model']} for {path}"):
                shape = shape_of(self.settings, self.layout, len(own.classes))
                build = partial(build_method, self.settings, shape, own.key or 0)
                self.device, method = device_for(build, weights, self.device), build()
            if own.key is None and self.settings.code:
                self._check_constants(method, path)
            try:
                self.method = restore(method, weights, self.device)
            except (RuntimeError, TypeError, ValueError, KeyError) as error:
                raise SkeloptError(f"{path}: its weights do not fit its model: {error}") from None

    def _check_constants(self, method: Method, path: str | Path) -> None:
        """Format 1 holds a `state_dict` alone, and not the seed from which the constructor drew anything else."""
        other = build_method(self.settings, method.shape, 1)
        if len({pack({ATTRIBUTES: state_of(one).get(ATTRIBUTES)}) for one in (method, other)}) > 1:
            raise SkeloptError(f"{path} lacks values that its model draws when it is built. Export it again.")

    @property
    def spans(self) -> tuple[int, ...]:
        """The lengths of the stretches of movement that it has learnt from."""
        sampling = self.method.chain.sampling
        lengths = self.description.lengths or (sampling.frames,)
        return tuple(min(own, sampling.frames) for own in lengths) if isinstance(sampling, Consecutive) else lengths

    @property
    def cutting(self) -> Hashable:
        """Models that agree in this get the same from `cut`."""
        return self.description.layout, self.layout, self.normalization, self.method.chain.sampling

    def cut(self, clips: Sequence[Clip]) -> Windows:
        clips = [matched(clip, self.description.layout, self.layout) for clip in clips]
        labels = np.zeros(len(clips), int)
        return cut_clips(clips, labels, 1, self.layout, self.normalization, self.method.chain.sampling)

    @torch.no_grad()
    def means(self, windows: Windows, what: str) -> Floats:
        """For each clip, of the `probabilities` or `features` of its windows."""
        chain, compute = self.method.chain, getattr(self.method, what)
        draws = chain.test_windows(windows.pieces(np.arange(len(windows.clips)), self.device))
        size = max(CPU_FRAMES // chain.sampling.frames, 1) if self.device.type == "cpu" else SCORING_BATCH
        with components.using(self.settings.code), Generators(0, self.device).active():
            found = [torch.cat([compute(chain.served(x)) for x in draw.split(size)]) for draw in draws]
        return per_clip(torch.stack(found).float().mean(0).cpu().numpy(), windows.clips)[1]

    @torch.no_grad()
    def denoise(self, positions: Floats) -> Floats:
        sampling, normalised = self.method.chain.sampling, self.normalization(positions, self.layout)
        assert isinstance(self.method, Denoising)
        if not isinstance(sampling, Consecutive):
            raise SkeloptError(
                f"A model trained with sampling={self.settings['sampling']} cannot give back every frame."
            )
        result = np.empty_like(positions)
        for frames in sampling.cut(len(positions)):
            window = torch.from_numpy(normalised.positions[frames]).to(self.device)
            with components.using(self.settings.code):
                result[frames[: len(positions)]] = self.method.denoised(window[None])[0, : len(positions)].cpu()
        return normalised.undo(result)
