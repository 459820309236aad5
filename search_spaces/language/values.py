"""Checks a setting's name, and turns its value, which may be text, into the one form that is hashed."""

import math
from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, get_type_hints

from pydantic import Field, TypeAdapter, ValidationError

from skeletal.data.registry import DATASETS
from skeletal.errors import SkeloptError, suggest
from skeletal.models import MODELS, model_defaults
from skeletal.settings import FIELDS, MODEL_PREFIX, TEST_SETS, Value

MAX_RATIO, MAX_MODEL_SIZE = 1000, 8192
NOTHING = ("", "~", "null", "none")


def named_choices(name: str) -> tuple[str, ...] | None:
    """The words that a setting can take, if it takes words."""
    if name in ("dataset", "model"):
        return tuple(DATASETS if name == "dataset" else MODELS)
    return FIELDS[name].metadata.get("choices") if name in FIELDS else None


def setting_names() -> list[str]:
    return [*FIELDS, *dict.fromkeys(MODEL_PREFIX + name for model in MODELS for name in model_defaults(model))]


@cache
def adapter(name: str) -> TypeAdapter[Any]:
    kind: Any
    if name in FIELDS:
        kind = FIELDS[name].type
        rules = {key: value for key, value in FIELDS[name].metadata.items() if key in ("ge", "gt", "le", "lt")}
    else:
        parameter = name.removeprefix(MODEL_PREFIX)
        owner = next(model for model in MODELS if parameter in model_defaults(model))
        kind = get_type_hints(MODELS[owner].__init__)[parameter]
        rules = {"ge": 1, "le": MAX_MODEL_SIZE} if kind in (int, int | None) else {"ge": 0} if kind is float else {}
    return TypeAdapter(Annotated[kind, Field(**rules)])


def check_name(name: str) -> None:
    if name not in FIELDS and name not in setting_names():
        raise SkeloptError(f"unknown setting '{name}'. {suggest(name, setting_names())}")


def pick(word: object, choices: Iterable[str], what: str) -> str:
    """The choice that `word` spells, in any letter case."""
    by_lower = {choice.lower(): choice for choice in choices}
    if (found := by_lower.get(str(word).strip().lower())) is None:
        raise SkeloptError(f"unknown {what} '{word}'. {suggest(word, by_lower.values())}")
    return found


def _number_or_text(name: str, value: Any) -> Value:
    try:
        return adapter(name).validate_python(value)
    except ValidationError as error:
        try:  # a whole number written as 1e4
            return adapter(name).validate_python(float(value))
        except (TypeError, ValueError):
            reason = error.errors()[0]["msg"].replace("Input should", "it should").split(", unable")[0]
            raise SkeloptError(f"{name} cannot be '{value}': {reason}.") from None


def check_value(name: str, value: Any) -> Value:
    check_name(name)
    if isinstance(value, list | dict):
        raise SkeloptError(f"{name} takes one value here. To vary it, list its values under `grid`.")
    if value is None or str(value).lower() in NOTHING:
        try:
            return adapter(name).validate_python(None)
        except ValidationError:
            raise SkeloptError(f"{name} needs a value.") from None
    if choices := named_choices(name):
        return pick(value, choices, name)
    checked = _number_or_text(name, "inf" if str(value).lower() == ".inf" else value)
    if not isinstance(checked, float):
        return checked
    if name == "ratio" and MAX_RATIO < checked < math.inf:
        raise SkeloptError(f"ratio cannot be {value}: the limit is {MAX_RATIO}. For endless copies use ratio=inf.")
    if not math.isfinite(checked) and name != "ratio":
        raise SkeloptError(f"{name} cannot be '{value}': it should be a finite number.")
    return int(checked) if checked.is_integer() and abs(checked) < 2**53 else checked


def check_test_set(name: str) -> str:
    return pick(name, TEST_SETS, "test set")


def is_whole(name: str) -> bool:
    """Whether a setting takes whole numbers only."""
    return '"integer"' in str(adapter(name).json_schema()).replace("'", '"')
