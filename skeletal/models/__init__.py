"""The built-in networks. Each is a plain module; the trainer does the packing."""

import inspect
from functools import cache

from skeletal.models.base import Classifier, Shape
from skeletal.models.conv1d import Conv1D
from skeletal.models.lstm import LSTM
from skeletal.models.transformer import Transformer
from skeletal.settings import Settings, Value

MODELS: dict[str, type[Classifier]] = {"conv1d": Conv1D, "lstm": LSTM, "transformer": Transformer}


@cache
def model_defaults(model: str) -> dict[str, Value]:
    """What `model.<parameter>` can set: the constructor's keyword-only arguments."""
    arguments = inspect.signature(MODELS[model]).parameters.values()
    return {item.name: item.default for item in arguments if item.kind is item.KEYWORD_ONLY}


def build_model(settings: Settings, shape: Shape) -> Classifier:
    return MODELS[settings.model](shape, settings.dropout, **dict(settings.model_parameters))
