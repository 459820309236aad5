"""A method is a loss over a batch plus an evaluation. One trainer runs them all."""

from skeletal.methods.autoencoders import LaplacianReconstruction, Regeneration
from skeletal.methods.base import Method
from skeletal.methods.contrast import MomentumContrast
from skeletal.methods.skelter import Denoising, Untrained
from skeletal.methods.supervised import Supervised
from skeletal.settings import Settings

# The method that trains each model. All others are classifiers.
METHODS: dict[str, type[Method]] = {
    "skelter": Denoising,
    "untrained": Untrained,
    "pc": Regeneration,
    "ae-l": LaplacianReconstruction,
    "as-cal": MomentumContrast,
}


def method_for(settings: Settings) -> type[Method]:
    return METHODS.get(settings.model, Supervised)
