"""A CPU kernel as an operator that the compiler can trace. `custom_op`'s checks take as long as a small kernel."""

from collections.abc import Callable
from typing import Any

import torch


def cpu_operator(name: str, allocate: Callable[..., Any]) -> Callable[[Callable[..., Any]], Any]:
    """`allocate` gives empty results for the same arguments. The operator has no gradient and no vmap rule."""

    def register(function: Callable[..., Any]) -> Any:
        torch.library.define(f"skelopt::{name}", torch.library.infer_schema(function, mutates_args=()))
        torch.library.impl(f"skelopt::{name}", "CPU", function)
        torch.library.register_fake(f"skelopt::{name}", allocate)
        return getattr(torch.ops.skelopt, name).default

    return register


def arrays(*tensors: torch.Tensor) -> list[Any]:
    """Views. NumPy has no bf16, so those are int16."""
    return [(t.view(torch.int16) if t.dtype == torch.bfloat16 else t).numpy(force=t.requires_grad) for t in tensors]
