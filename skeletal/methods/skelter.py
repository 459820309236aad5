"""SKELTER's losses (sections 3.3.4 to 3.3.6), and its untrained encoder as a control."""

from dataclasses import replace

import torch
from torch import Tensor, nn

from skeletal.methods.base import Batch, each
from skeletal.methods.probing import Probed
from skeletal.methods.supervised import cross_entropy
from skeletal.models import Shape, model_defaults
from skeletal.models.skelter import Skelter
from skeletal.settings import TEST_SETS, Settings
from skeletal.transforms.corruption import rotation
from skeletal.transforms.draws import uniform
from skeletal.transforms.mixtures import ALTERATIONS, kinds_in

MARGIN = 1.0
# Parameters of the model that only one part of the loss uses.
USED_BY = {"decode": "mse", "angle_classes": "rot", "triplet_on": "triplet"}


def reconstruction_loss(rebuilt: Tensor, clean: Tensor) -> Tensor:
    """Equation 13: half the squared Frobenius norm, averaged over the batch."""
    return 0.5 * (rebuilt - clean).square().sum((1, 2, 3)).mean()


def rotation_loss(logits: Tensor, labels: Tensor) -> tuple[Tensor, Tensor]:
    """Equations 16, 18 and 20 added up, from logits (batch, 3, classes); and the heads' accuracy."""
    loss, accuracy = cross_entropy(logits, labels)
    return 3 * loss, accuracy


def triplet_loss(anchor: Tensor, positive: Tensor, negative: Tensor) -> Tensor:
    """Equation 22."""
    near, far = ((anchor - other).float().square().sum(-1).add(1e-12).sqrt() for other in (positive, negative))
    return (near - far + MARGIN).relu().mean()


def motion(windows: Tensor) -> Tensor:
    """Each frame's step to the next; the last frame stands still."""
    return torch.cat([windows[:, 1:], windows[:, -1:]], 1) - windows


def _parts(settings: Settings) -> list[str]:
    return settings.loss.split("+") if settings.loss else []


class Denoising(Probed):
    revision = 1
    model: Skelter
    weights: Tensor
    keeps_view: Tensor

    def __init__(self, settings: Settings, shape: Shape) -> None:
        super().__init__(settings, shape)
        self.parts, width = _parts(settings), self.model.width
        self.terms = ("loss", *self.parts, *["rot_accuracy"] * ("rot" in self.parts))
        weights = [float(getattr(settings, f"{part}_weight")) for part in self.parts]
        self.register_buffer("weights", torch.tensor(weights), persistent=False)
        self.register_buffer("keeps_view", torch.tensor(settings.condition == "T1"), persistent=False)
        self.tokens = nn.Parameter(0.02 * torch.randn(3, width)) if "rot" in self.parts else None
        self.heads = nn.ModuleList(nn.Linear(width, self.model.angle_classes) for _ in range(3 * ("rot" in self.parts)))

    @classmethod
    def heeds(cls, settings: Settings) -> set[str]:
        return {"loss", *(f"{part}_weight" for part in _parts(settings))}

    @classmethod
    def settle(cls, settings: Settings) -> Settings:
        settings = super().settle(replace(settings, loss=settings.loss or "mse"))
        unused = {
            name: model_defaults(settings.model)[name] for name, part in USED_BY.items() if part not in _parts(settings)
        }
        return replace(settings, model_parameters=tuple(sorted((dict(settings.model_parameters) | unused).items())))

    def feature_width(self) -> int:
        return self.model.width

    def _encode(self, windows: Tensor) -> tuple[Tensor, Tensor]:
        """The rotation tokens' features, if there are any, and the frames'."""
        z = self.model.encode(windows, self.tokens)
        return z[:, : len(self.heads)], z[:, len(self.heads) :]

    def _turn(self, windows: Tensor, keys: Tensor) -> tuple[Tensor, Tensor]:
        """The windows under ROT, and each axis's angle class (batch, 3)."""
        draws = uniform(keys, (3,))
        return rotation(windows, draws, torch.ones_like(draws[:, 0])), (draws * self.model.angle_classes).long()

    def _angles(self, tokens: Tensor) -> Tensor:
        return torch.stack([head(tokens[:, axis]) for axis, head in enumerate(self.heads)], 1)

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        if self.heads:
            # ROT takes the place of T2's or T3's spin. On top of it, the angle about z could not be learnt.
            upright = self.transformed(torch.where(self.keeps_view, batch.windows, batch.recorded), batch.key)
            clean, labels = self._turn(upright, each(batch.key, "angles", upright))
        else:
            clean = self.transformed(batch.windows, batch.key)
        tokens, z = self._encode(self.corrupted(clean, batch.key))
        losses, extras = [reconstruction_loss(self.model.decode(z), clean)], []
        if self.heads:
            loss, accuracy = rotation_loss(self._angles(tokens), labels)
            losses, extras = [*losses, loss], [accuracy]
        if "triplet" in self.parts:
            pair = torch.cat([clean, clean.flip(1)])
            forward, backward = self.features(motion(pair) if self.model.triplet_on == "motion" else pair).chunk(2)
            losses.append(triplet_loss(z.mean(1), forward, backward))
        return (torch.stack(losses) * self.weights).sum(), *losses, *extras

    def features(self, windows: Tensor) -> Tensor:
        return self._encode(windows)[1].mean(1)

    def denoise(self, windows: Tensor) -> Tensor:
        return self.model.decode(self._encode(windows)[1])

    def diagnose(self, test_set: str, clean: Tensor, shown: Tensor, keys: Tensor) -> dict[str, tuple[float, float]]:
        if test_set == "original" and self.heads:
            turned, labels = self._turn(clean, keys)
            hits = (self._angles(self._encode(turned)[0]).argmax(-1) == labels).sum(0).tolist()
            return {f"{axis}_head_accuracy": (count, len(clean)) for axis, count in zip("xyz", hits, strict=True)}
        if test_set in TEST_SETS or kinds_in(test_set) & set(ALTERATIONS):
            return {}
        after, before = (float((windows - clean).square().sum()) for windows in (self.denoise(shown), shown))
        return {"error_ratio": (after, before)}


class Untrained(Probed):
    """SKELTER's encoder with its initial weights. What its linear classifier scores needed no pre-training."""

    revision = 1
    model: Skelter

    @classmethod
    def settle(cls, settings: Settings) -> Settings:
        """One step at a rate of 0, so that the trainer needs no case of its own."""
        idle = {
            name: getattr(Settings, name)
            for name in ("optimizer", "weight_decay", "schedule", "decay", "warmup", "grad_clip")
        }
        parameters = dict(settings.model_parameters) | {name: model_defaults(settings.model)[name] for name in USED_BY}
        settings = replace(super().settle(settings), model_parameters=tuple(sorted(parameters.items())), **idle)
        return replace(settings, epochs=None, steps=1, lr=0.0, batch_size=1, dropout=0.0, precision="fp32")

    def feature_width(self) -> int:
        return self.model.width

    def forward(self, batch: Batch) -> tuple[Tensor, ...]:
        return (reconstruction_loss(self.model.decode(self.model.encode(batch.windows)), batch.windows),)
