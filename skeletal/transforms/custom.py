"""A user's transform: `def name(windows, draws)`, applied to training batches after the condition."""

import inspect
from collections.abc import Callable
from itertools import count
from typing import Any

from torch import Tensor

from skeletal import components
from skeletal.data.layouts import Layout
from skeletal.keys import derive
from skeletal.transforms import draws


class Draws:
    """Random numbers that follow from the trial and the step. Each call gives new ones."""

    def __init__(self, key: Tensor, layout: Layout) -> None:
        self.layout = layout
        self._keys = (derive(key, "transform", number) for number in count())

    def uniform(self, *shape: int) -> Tensor:
        return draws.uniform(next(self._keys), shape)

    def normal(self, *shape: int) -> Tensor:
        return draws.normal(next(self._keys), shape)


def load_transform(reference: str, layout: Layout) -> Callable[[Tensor, Tensor], Tensor]:
    """A function of windows and a key. A class is built with no arguments."""
    named = components.load(reference)
    function: Any = named() if inspect.isclass(named) else named
    takes_draws = len(inspect.signature(getattr(function, "forward", function)).parameters) > 1

    def apply(windows: Tensor, key: Tensor) -> Tensor:
        own = windows.clone()  # it may work in place
        result = function(own, Draws(key, layout)) if takes_draws else function(own)
        if getattr(result, "shape", None) != windows.shape:
            raise ValueError(f"it must return a tensor of the shape that it is given, {tuple(windows.shape)}")
        return result

    return apply
