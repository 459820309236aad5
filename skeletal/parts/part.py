"""What every part of a trial has: a normalisation, a transform, a model, a method, an optimiser."""

import inspect
from collections.abc import Collection
from typing import Any, ClassVar

from skeletal.errors import SkeloptError
from skeletal.parts.parameters import Arguments, Maker, Use, Value, named_arguments, parameters_of


class Part:
    """A frozen dataclass, or a module where it has weights. Its annotated arguments are its parameters."""

    revision: ClassVar[int] = 1  # in every trial id: raise it when the mathematics changes
    serves_since: ClassVar[int | None] = None  # an earlier revision whose exports still answer as they did
    recipe: ClassVar[dict[str, Value]] = {}  # its paper's settings, where a study gives none

    @classmethod
    def pinned(cls, arguments: Arguments) -> Arguments:
        """Values that hold whatever was asked for."""
        return {}

    @classmethod
    def identity(cls, arguments: Arguments) -> Any:
        """All of it that changes a training. What is off is left out, so a new option that is off changes no id."""
        declared = parameters_of(cls)
        values = {name: value for name, value in arguments.items() if declared[name].about.use is not Use.SCORING}
        return [
            cls.__name__,
            cls.revision,
            {name: float(v) if type(v) is int else v for name, v in values.items() if v},
        ]

    @classmethod
    def program(cls, arguments: Arguments) -> Any:
        """Trials whose parts agree in this can share a pack."""
        uses = {name: parameter.about.use for name, parameter in parameters_of(cls).items()}
        shapes = (value for name, value in arguments.items() if uses[name] is Use.SHAPE)
        switches = (bool(value) for name, value in arguments.items() if uses[name] is Use.SWITCH)
        return cls.__name__, *shapes, *switches


def check_defaults(function: Maker, given: Collection[str], offered: str, inputs: int = 0) -> None:
    """Refuses a user's part with an argument that nothing would fill. Its first `inputs` are those of each call."""
    for item in named_arguments(function)[inputs:]:
        if item.default is inspect.Parameter.empty and item.name not in given:
            name = getattr(function, "__name__", type(function).__name__)
            raise SkeloptError(f"{name} needs a default for its argument '{item.name}'. {offered}")


def wanted(function: Maker, given: Arguments) -> dict[str, Any]:
    """Those of the values that a user's part has an argument for."""
    return {item.name: given[item.name] for item in named_arguments(function) if item.name in given}
