"""Faster equals of two of PyTorch's CPU operators. They enter a step as it is traced, so any model gets them."""

import re
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from functools import cache, reduce
from pathlib import Path
from typing import Any

import numpy as np
import torch
from threadpoolctl import ThreadpoolController
from torch import Tensor

from skeletal.kernels.operators import arrays, cpu_operator

aten = torch.ops.aten
SMALLEST_PRODUCT = 2**23  # multiply-adds; below it the call costs more than it saves

# Minimax fits of x P(x²) / Q(x²) + 1/2 within ±REACH, highest power first. They are good to 1e-8 and 1e-7.
REACH = 5.6
NORMAL_DISTRIBUTION = (
    (2.21448611e-08, 6.3565384e-06, 0.000173854687, 0.00470728296, 0.0343765155, 0.398942222),
    (1.18019929e-06, 7.51030854e-05, 0.00191300058, 0.0289403177, 0.252834859, 1.0),
)
GELU_SLOPE = (
    (1.92167289e-07, 3.58992876e-05, 1.97511435e-05, 0.014226069, -0.030975369, 0.797885345),
    (8.92817129e-06, 0.000192051744, 0.00352263709, 0.0409837374, 0.294519565, 1.0),
)


def _rational(x: Tensor, fit: Sequence[Sequence[Any]]) -> Tensor:
    x = x.float().clamp(-REACH, REACH)
    square = x * x
    above, below = (reduce(lambda total, term: total * square + term, terms) for terms in fit)
    return x * above / below + 0.5


def _gelu(x: Tensor, approximate: str = "none") -> Any:
    """The compiler's own calls `exp`, which a CPU does outside the loop's registers."""
    if approximate != "none" or x.dtype == torch.float64:
        return NotImplemented
    return (x.clamp(min=-REACH) * _rational(x, NORMAL_DISTRIBUTION)).to(x.dtype)


def _gelu_backward(gradient: Tensor, x: Tensor, approximate: str = "none") -> Any:
    if approximate != "none" or x.dtype == torch.float64:
        return NotImplemented
    return (gradient * _rational(x, GELU_SLOPE)).to(x.dtype)


@cpu_operator("product", lambda a, b: a.new_empty(len(a), b.shape[1]))
@np.errstate(all="ignore")
def _numpy_product(a: Tensor, b: Tensor) -> Tensor:
    out = a.new_empty(a.shape[0], b.shape[1])
    np.matmul(*arrays(a, b, out))
    return out


def _mm(a: Tensor, b: Tensor) -> Any:
    large = a.numel() * b.shape[1] >= SMALLEST_PRODUCT
    in_rows = all(1 in x.stride() and 0 not in x.stride() for x in (a, b))  # or NumPy would not call the library
    return _numpy_product(a, b) if a.dtype == torch.float32 and large and in_rows else NotImplemented


def _addmm(bias: Tensor, a: Tensor, b: Tensor, **factors: float) -> Any:
    return NotImplemented if factors or (product := _mm(a, b)) is NotImplemented else product + bias


def cpu_fact(name: str) -> str:
    with suppress(OSError):
        if found := re.search(rf"^{name}\s*: (.+)", Path("/proc/cpuinfo").read_text(), re.M):
            return found[1]
    return ""


@cache
def _openblas() -> ThreadpoolController:
    return ThreadpoolController().select(internal_api="openblas")


def numpy_on_one_thread() -> AbstractContextManager[object]:
    """Around steps that may have the swaps."""
    return _openblas().limit(limits=1)


def swaps() -> dict[Any, Callable[..., Any]]:
    """PyTorch multiplies with Intel's MKL. On AMD's processors NumPy's OpenBLAS is a quarter faster."""
    found: dict[Any, Callable[..., Any]] = {aten.gelu.default: _gelu, aten.gelu_backward.default: _gelu_backward}
    if torch.get_num_threads() == 1 and cpu_fact("vendor_id") == "AuthenticAMD" and _openblas().lib_controllers:
        found |= {aten.mm.default: _mm, aten.addmm.default: _addmm}
    return found
