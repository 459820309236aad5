"""The networks. Each is a plain module; the trainer does the packing."""

import inspect
from functools import cache
from typing import cast

from skeletal import components
from skeletal.models.ael import ConvolutionalAutoencoder
from skeletal.models.ascal import ContrastiveLSTM
from skeletal.models.base import Classifier, Network, Shape
from skeletal.models.conv1d import Conv1D
from skeletal.models.custom import adapt
from skeletal.models.lstm import LSTM
from skeletal.models.pc import RecurrentAutoencoder
from skeletal.models.skelter import Skelter
from skeletal.models.stgcn import STGCN
from skeletal.models.transformer import Transformer
from skeletal.settings import Settings, Value

__all__ = ["MODELS", "Classifier", "Network", "Shape", "build_model", "model_class", "model_defaults", "parameters_of"]
MODELS: dict[str, type[Network]] = {
    "conv1d": Conv1D,
    "lstm": LSTM,
    "transformer": Transformer,
    "stgcn": STGCN,
    "skelter": Skelter,
    "untrained": Skelter,
    "pc": RecurrentAutoencoder,
    "ae-l": ConvolutionalAutoencoder,
    "as-cal": ContrastiveLSTM,
}


def model_class(model: str) -> type[Network]:
    return MODELS[model] if model in MODELS else adapt(components.load(model), components.digest(model))


@cache
def parameters_of(network: type) -> dict[str, inspect.Parameter]:
    """What `model.<parameter>` can set: the constructor's keyword-only arguments."""
    arguments = inspect.signature(network).parameters.values()
    return {item.name: item for item in arguments if item.kind is item.KEYWORD_ONLY}


def model_defaults(model: str) -> dict[str, Value]:
    return {name: item.default for name, item in parameters_of(cast(type, model_class(model))).items()}


def build_model(settings: Settings, shape: Shape) -> Network:
    return model_class(settings.model)(shape, settings.dropout, **dict(settings.model_parameters))
