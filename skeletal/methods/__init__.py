"""A method is a loss over a batch plus an evaluation. One trainer runs them all."""

from skeletal.methods.base import Method
from skeletal.methods.supervised import Supervised
from skeletal.models import MODELS
from skeletal.settings import Settings

# The method that trains each model.
METHODS: dict[str, type[Method]] = dict.fromkeys(MODELS, Supervised)


def method_for(settings: Settings) -> type[Method]:
    return METHODS[settings.model]
