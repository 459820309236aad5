"""Self-attention in fp32 on one CPU core. Each head of each window is done whole while it is in the cache.

The shares are (keys, queries), so a register's lanes are sixteen queries and the softmax needs no sum across lanes.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from skeletal.kernels.cpu_math import LOG2_E, buffer, exp2, kernel, multiply
from skeletal.kernels.lanes import WIDTH, full, larger, load, store
from skeletal.kernels.operators import arrays, cpu_operator


@kernel
def _against(rows: Any, columns: Any, transposed: Any, out: Any) -> None:
    """`out` becomes rows @ columns.T, with zeros past the last column."""
    for t in range(len(columns)):
        for d in range(columns.shape[1]):
            transposed[d, t] = columns[t, d]
    multiply(rows, transposed, out)


@kernel
def _forward(qkv: Any, out: Any, shares: Any) -> None:
    windows, frames, heads, width = out.shape
    transposed, scale = buffer(width, shares.shape[3]), np.float32(LOG2_E / width**0.5)
    for window in range(windows):
        for head in range(heads):
            p = shares[window, head]
            _against(qkv[window, :, 1, head], qkv[window, :, 0, head], transposed, p)
            for query in range(0, p.shape[1], WIDTH):
                peak, total = load(p, (0, query)), full(0)
                for key in range(frames):
                    peak = larger(peak, load(p, (key, query)))
                for key in range(frames):
                    share = exp2((load(p, (key, query)) - peak) * scale)
                    store(p, (key, query), share)
                    total = total + share
                total = 1 / total
                for key in range(frames):
                    store(p, (key, query), load(p, (key, query)) * total)
            multiply(p.T[:frames], qkv[window, :, 2, head], out[window, :, head])


@kernel
def _backward(qkv: Any, shares: Any, dout: Any, dqkv: Any) -> None:
    windows, frames, heads, width = dout.shape
    transposed, d, scale = buffer(width, shares.shape[3]), buffer(frames, shares.shape[3]), np.float32(width**-0.5)
    for window in range(windows):
        for head in range(heads):
            p = shares[window, head]
            multiply(p[:, :frames], dout[window, :, head], dqkv[window, :, 2, head])
            _against(qkv[window, :, 2, head], dout[window, :, head], transposed, d)
            for query in range(0, p.shape[1], WIDTH):
                mean = full(0)
                for key in range(frames):
                    mean = mean + load(p, (key, query)) * load(d, (key, query))
                for key in range(frames):
                    store(d, (key, query), load(p, (key, query)) * (load(d, (key, query)) - mean) * scale)
            multiply(d[:, :frames], qkv[window, :, 0, head], dqkv[window, :, 1, head])
            multiply(d.T[:frames], qkv[window, :, 1, head], dqkv[window, :, 0, head])


def _by_head(tensor: Tensor, *last: int) -> Any:
    return arrays(tensor.contiguous())[0].reshape(*tensor.shape[:2], *last, -1)


def _allocate(qkv: Tensor, heads: int) -> list[Tensor]:
    windows, frames, wide = qkv.shape
    return [qkv.new_empty(windows, frames, wide // 3), qkv.new_empty(windows, heads, frames, frames + -frames % WIDTH)]


@cpu_operator("cpu_attention", _allocate)
def _attend(qkv: Tensor, heads: int) -> list[Tensor]:
    out, shares = _allocate(qkv, heads)
    _forward(_by_head(qkv, 3, heads), _by_head(out, heads), shares.numpy())
    return [out, shares]


@cpu_operator("cpu_attention_backward", lambda qkv, *_: qkv.new_empty(qkv.shape))
def _attend_backward(qkv: Tensor, shares: Tensor, dout: Tensor) -> Tensor:
    dqkv, heads = qkv.new_empty(qkv.shape), shares.shape[1]
    _backward(_by_head(qkv, 3, heads), shares.numpy(), _by_head(dout, heads), _by_head(dqkv, 3, heads))
    return dqkv


class _Attention(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, qkv: Tensor, heads: int) -> Tensor:
        out, shares = _attend(qkv, heads)
        ctx.save_for_backward(qkv, shares)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dout: Tensor) -> tuple[Tensor, None]:
        return _attend_backward(*ctx.saved_tensors, dout), None


def attention(qkv: Tensor, heads: int) -> Tensor:
    """Queries, keys and values side by side (batch, frames, 3 x width) as the heads' outputs (batch, frames, width)."""
    return _Attention.apply(qkv, heads)
