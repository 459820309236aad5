"""Checks a setting's name, and turns its value, which may be text, into the one form that is hashed."""

import json
import math
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field, TypeAdapter, ValidationError

from skeletal import components
from skeletal.data.registry import DATASETS
from skeletal.errors import SkeloptError, suggest
from skeletal.models import MODELS, model_class, parameters_of
from skeletal.settings import FIELDS, MODEL_PREFIX, TEST_SETS, Value
from skeletal.transforms.mixtures import CLEAN, KINDS, scaled

MAX_RATIO, MAX_MODEL_SIZE = 1000, 65_536
NOTHING = ("", "~", "null", "none")
CARD = "dataset.yaml"
_own_models: dict[str, None] = {}  # users' models that have been named, whose parameters are therefore settings


def named_choices(name: str) -> tuple[str, ...] | None:
    """The words that a setting can take, if it takes words."""
    if name in ("dataset", "model"):
        return tuple(DATASETS if name == "dataset" else MODELS)
    return FIELDS[name].metadata.get("choices") if name in FIELDS else None


def _networks() -> list[type]:
    return [model_class(model) for model in (*reversed(_own_models), *MODELS)]


def setting_names() -> list[str]:
    return [*FIELDS, *dict.fromkeys(MODEL_PREFIX + name for network in _networks() for name in parameters_of(network))]


@cache
def _adapter(name: str, network: type | None) -> TypeAdapter[Any]:
    kind: Any
    if network is None:
        kind = FIELDS[name].type
        rules = {key: value for key, value in FIELDS[name].metadata.items() if key in ("ge", "gt", "le", "lt")}
    else:
        kind = parameters_of(network)[name.removeprefix(MODEL_PREFIX)].annotation
        rules = {"ge": 1, "le": MAX_MODEL_SIZE} if kind in (int, int | None) else {"ge": 0} if kind is float else {}
        rules = rules if network in MODELS.values() else {}
        if kind is Any:  # a user's parameter that defaults to None: the first of these that fits
            kind, rules = int | float | bool | str | None, {"union_mode": "left_to_right"}
    return TypeAdapter(Annotated[kind, Field(**rules)])


def adapters(name: str, model: str | None = None) -> list[TypeAdapter[Any]]:
    """For a model's parameter: that of `model`, or else of every model that has one of this name."""
    if name in FIELDS:
        return [_adapter(name, None)]
    networks: list[type] = [model_class(model)] if model else _networks()
    return [_adapter(name, one) for one in networks if name.removeprefix(MODEL_PREFIX) in parameters_of(one)]


def check_name(name: str) -> None:
    if name not in FIELDS and name not in setting_names():
        raise SkeloptError(f"unknown setting '{name}'. {suggest(name, setting_names())}")


def pick(word: object, choices: Iterable[str], what: str) -> str:
    """The choice that `word` spells, in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if (found := by_lower.get(str(word).strip().lower())) is None:
        raise SkeloptError(f"unknown {what} '{word}'. {suggest(word, by_lower.values())}")
    return found


def typed(name: str, value: Any, model: str | None = None) -> Value:
    forms, reason = [value], ""
    with suppress(TypeError, ValueError):  # a whole number written as 1e4
        forms.append(float(value))
    for adapter in adapters(name, model):
        for form in forms:
            try:
                checked = adapter.validate_python(form)
                return (
                    int(checked)
                    if isinstance(checked, float) and checked.is_integer() and abs(checked) < 2**53
                    else checked
                )
            except ValidationError as error:
                reason = reason or error.errors()[0]["msg"].replace("Input should", "it should").split(", unable")[0]
    raise SkeloptError(f"{name} needs a value." if value is None else f"{name} cannot be '{value}': {reason}.")


def _dataset(value: str, beside: Path) -> str:
    """A name, or a card's absolute path."""
    path = beside / Path(value).expanduser()
    if value.strip().lower() in DATASETS or not (path.exists() or path.suffix in (".yaml", ".yml")):
        return pick(value, DATASETS, "dataset")
    card = path / CARD if path.is_dir() else path
    if not card.is_file():
        raise SkeloptError(f"the card {card} does not exist. `skelopt data init {card.parent}` drafts one.")
    return str(card.resolve())


def admit_model(model: str) -> None:
    """Makes the parameters of a user's model, once that is installed, known as settings."""
    if components.is_reference(model):
        model_class(model)
        _own_models[model] = None


def _code(name: str, value: str, beside: Path) -> str:
    if name == "model" and not components.is_reference(value) and not value.endswith(".py"):
        return pick(value, MODELS, name)
    reference = components.refresh(value, beside)
    if name == "model":
        admit_model(reference)
    return reference


def check_value(name: str, value: Any, beside: Path = Path()) -> Value:
    """Paths are taken from `beside`."""
    check_name(name)
    if isinstance(value, list | dict):
        raise SkeloptError(f"{name} takes one value here. To vary it, list its values under `grid`.")
    if value is None or str(value).lower() in NOTHING:
        return typed(name, None if name in FIELDS or not value else "none" if _takes_text(name) else None)
    if name == "dataset":
        return _dataset(str(value), beside)
    if name in ("model", "transform"):
        return _code(name, str(value), beside)
    if name == "corruption":
        return scaled(str(value))
    if choices := named_choices(name):
        return pick(value, choices, name)
    checked = typed(name, "inf" if str(value).lower() == ".inf" else value)
    if name == "ratio" and isinstance(checked, int | float) and MAX_RATIO < checked < math.inf:
        raise SkeloptError(f"ratio cannot be {value}: the limit is {MAX_RATIO}. For endless copies use ratio=inf.")
    if isinstance(checked, float) and not math.isfinite(checked) and name != "ratio":
        raise SkeloptError(f"{name} cannot be '{value}': it should be a finite number.")
    return checked


def check_test_set(name: str) -> str:
    word = str(name).strip()
    if word.lower() in (*TEST_SETS, CLEAN) or (word.replace("-", "").isalpha() and word.upper() not in KINDS):
        return "original" if word.lower() == CLEAN else pick(word, (*TEST_SETS, *KINDS), "test set")
    return scaled(word) or "original"


def _kinds(name: str) -> str:
    return json.dumps(adapters(name)[0].json_schema())


def _takes_text(name: str) -> bool:
    return '"string"' in _kinds(name) and '"null"' not in _kinds(name)


def is_whole(name: str) -> bool:
    """Whether a setting takes whole numbers only."""
    return '"integer"' in _kinds(name) and '"number"' not in _kinds(name)
