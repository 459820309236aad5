"""PCRP (Xu et al. 2023): P&C's decoder gives the window backwards, and the features gather around prototypes."""

import warnings
from collections.abc import Iterable
from typing import Annotated, ClassVar

import numpy as np
import torch
from torch import Tensor, nn

from skeletal.data.dataset import Floats
from skeletal.methods.autoencoders import FixedDecoder
from skeletal.methods.base import Batch, Setup, Terms
from skeletal.methods.momentum import unit
from skeletal.methods.probing import Probed
from skeletal.models.pc import blind_decoder, regenerate
from skeletal.parts.parameters import About, Value, size
from skeletal.transforms.draws import uniform

CLUSTERINGS, FURTHER_CENTRES, ITERATIONS = (1, 1.2, 1.4), 60, 20


def temperatures(distances: Floats, cluster: np.ndarray, count: int, mean: float) -> Floats:
    """A tight or large cluster's is low. `distances` are the members' from their centres."""
    sizes = np.bincount(cluster, minlength=count)
    spread = np.bincount(cluster, distances, count) / sizes.clip(1) / np.log(sizes + 10)
    spread = np.where(sizes > 1, spread, spread.max())
    spread = spread.clip(*np.percentile(spread, [10, 90])).clip(1e-6)
    return (mean * spread / spread.mean()).astype(np.float32)


def prototype_loss(features: Tensor, centres: Tensor, temperature: Tensor, draws: Tensor) -> Tensor:
    """Each window's centre against those of the batch's other windows, and the further ones whose `draws` are least.

    A centre of zeros is no centre.
    """
    exists, similar = centres.any(1), (features @ centres.mT).float()
    own = torch.where(exists, similar, -2).argmax(1, keepdim=True) == torch.arange(len(centres), device=centres.device)
    counts = own.sum(0)
    draws = torch.where(spare := exists & (counts == 0), draws, 2)
    counts = counts + (spare & ((draws[:, None] > draws).sum(1) < FURTHER_CENTRES))
    logits = similar / temperature
    return ((logits + counts.log()).logsumexp(1) - (logits * own).sum(1)).mean()


class Prototypes(Probed):
    """PCRP: rebuilds the window backwards, and draws its feature to the nearest centres of each epoch's k-means."""

    revision, serves_since = 2, 1
    recipe: ClassVar[dict[str, Value]] = {"batch_size": 64, "epochs": 10, "grad_clip": 25}
    epochs_between_pauses = 1
    centres: Tensor
    temperatures: Tensor

    def __init__(
        self,
        setup: Setup,
        clusters: Annotated[int, size("Of the first k-means; the others have a fifth and two fifths more.")] = 150,
        temperature: Annotated[float, About("The mean of the clusters'.", gt=0)] = 0.2,
        fixed_decoder: FixedDecoder = False,
    ) -> None:
        super().__init__(setup)
        width, self.temperature = self.model.width_of("features", self.shape), temperature
        self.decoder = blind_decoder(width).requires_grad_(not fixed_decoder)
        self.output = nn.Linear(width, self.shape.coordinates)
        self.counts = [round(clusters * factor) for factor in CLUSTERINGS]
        self.register_buffer("centres", unit(torch.randn(sum(self.counts), width)), persistent=False)
        self.register_buffer("temperatures", torch.full((sum(self.counts),), temperature), persistent=False)

    def between_epochs(self, training_side: Iterable[Batch], progress: float) -> None:
        from sklearn.cluster import KMeans

        x = torch.cat([unit(self.features(batch.shown)) for batch in training_side]).nan_to_num().cpu().numpy()
        for centres, own in zip(self.centres.split(self.counts), self.temperatures.split(self.counts), strict=True):
            count = min(len(centres), len(x))
            with warnings.catch_warnings(action="ignore"):  # of windows that are equal
                found = KMeans(count, init="random", n_init=1, max_iter=ITERATIONS, random_state=count).fit(x)
            distances = np.linalg.norm(x - found.cluster_centers_[found.labels_], axis=1)
            centres.zero_()[:count] = unit(torch.from_numpy(found.cluster_centers_))
            own[:count] = torch.from_numpy(temperatures(distances, found.labels_, count, self.temperature))

    def forward(self, batch: Batch) -> Terms:
        features = self.model.features(batch.windows).float()
        rebuilt = regenerate(self.decoder, self.output, features, self.shape.frames)
        # Summed over a pose. Averaged, it is too weak to keep the features from collapsing onto the centres.
        error = (rebuilt - batch.shown.flip(1)).abs().sum((2, 3)).mean()
        draws = uniform(batch.keys("centres")[0], (len(self.centres),))
        each = zip(*(one.split(self.counts) for one in (self.centres, self.temperatures, draws)), strict=True)
        gathered = torch.stack([prototype_loss(unit(features), *one) for one in each]).mean()
        return {"loss": error + gathered, "error": error, "prototypes": gathered}
