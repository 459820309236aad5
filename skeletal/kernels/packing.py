"""How a kernel joins a pack: its tensors all lead with a member axis, and vmap's axis is folded into that one."""

from typing import Any

from torch import Tensor
from torch.library import CustomOpDef


def fold_vmap_into_members(operator: CustomOpDef) -> None:
    """Registers the vmap rule of an operator that returns a list of tensors."""

    def rule(info: Any, dims: tuple[Any, ...], *arguments: Any) -> tuple[list[Tensor], list[int]]:
        def fold(value: Any, dim: Any) -> Any:
            if isinstance(value, list):
                return [fold(*pair) for pair in zip(value, dim, strict=True)]
            if not isinstance(value, Tensor):
                return value
            leading = value.expand(info.batch_size, *value.shape) if dim is None else value.movedim(dim, 0)
            return leading.flatten(0, 1).contiguous()

        results = operator(*map(fold, arguments, dims))
        return [result.unflatten(0, (info.batch_size, -1)) for result in results], [0] * len(results)

    operator.register_vmap(rule)
