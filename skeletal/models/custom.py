"""A user's `nn.Module`, from windows (batch, frames, joints, 3) to logits, dressed as a built-in model."""

import inspect
from collections.abc import Callable
from functools import cache
from typing import Any

from torch import Tensor, nn

from skeletal.errors import SkeloptError
from skeletal.models.base import Network, Shape

# Arguments that skelopt fills in, by name.
GIVEN: dict[str, Callable[[Shape], object]] = {
    **dict.fromkeys(("frames", "num_frames", "n_frames", "window"), lambda shape: shape.frames),
    **dict.fromkeys(("joints", "num_joints", "n_joints"), lambda shape: shape.joints),
    **dict.fromkeys(("classes", "num_classes", "n_classes"), lambda shape: shape.classes),
    "layout": lambda shape: shape.layout,
    "shape": lambda shape: shape,
}
SETTABLE = (bool, int, float, str, type(None))


def _settable(item: inspect.Parameter) -> inspect.Parameter:
    """Its type is its annotation where that is a simple one, else its default's. 0 may stand for 0.0."""
    simple = {kind.__name__: kind for kind in SETTABLE}
    kind = simple.get(getattr(item.annotation, "__name__", item.annotation))
    guess = (
        Any
        if item.default is None
        else int | float
        if item.default == 0 and item.default is not False
        else type(item.default)
    )
    return item.replace(kind=item.KEYWORD_ONLY, annotation=kind or guess)


@cache
def adapt(build: Callable[..., nn.Module], digest: str) -> type[Network]:
    named = [item for item in inspect.signature(build).parameters.values() if "VAR" not in item.kind.name]
    own = [item for item in named if item.name not in GIVEN and item.name != "dropout"]
    if required := [item.name for item in own if item.default is item.empty]:
        raise SkeloptError(
            f"{build.__name__} needs a default for its argument '{required[0]}'. "
            "skelopt fills in only frames, joints, classes, layout and dropout."
        )
    rate = next((item for item in named if item.name == "dropout"), None)

    class Custom(Network):
        revision = digest
        recipe = {"dropout": rate.default} if rate and isinstance(rate.default, float) else {}
        takes_dropout = rate is not None
        __signature__ = inspect.Signature([_settable(item) for item in own if isinstance(item.default, SETTABLE)])

        def __init__(self, shape: Shape, dropout: float, **parameters: Any) -> None:
            super().__init__()
            given = {item.name: GIVEN[item.name](shape) for item in named if item.name in GIVEN}
            self.module = build(**given, **({"dropout": dropout} if rate else {}), **parameters)
            if not isinstance(self.module, nn.Module):
                raise TypeError("it is not an nn.Module")
            self.classes, self.packs = shape.classes, getattr(self.module, "packs", True)

        def forward(self, windows: Tensor) -> Tensor:
            logits = self.module(windows)
            if (found := tuple(getattr(logits, "shape", ()))) != (len(windows), self.classes):
                raise ValueError(f"it must return logits of shape (batch, {self.classes}), not {found or type(logits)}")
            return logits

        def features(self, windows: Tensor) -> Tensor:
            """Its own `features` method, or else its logits."""
            own = getattr(self.module, "features", None)
            return own(windows) if inspect.ismethod(own) else self(windows)

    return Custom
