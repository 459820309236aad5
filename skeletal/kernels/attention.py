"""Self-attention for short sequences: one program per window and head, holding all its keys and values.

The keys are split into a power-of-two tile and a smaller one for the rest, so 70 frames cost 80, not 128.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from skeletal.kernels.packing import fold_vmap_into_members

LOG2_E = tl.constexpr(1.4426950408889634)
# Query rows per pass, and warps, for up to 80 keys of width 16. Larger tiles take more warps.
LAUNCH = {"forward": (32, 2), "backward": (32, 1)}


@triton.jit
def _rows(
    start: tl.tensor, first: tl.tensor, STRIDE: tl.constexpr, ROWS: tl.constexpr, D: tl.constexpr, T: tl.constexpr,
) -> Any:  # fmt: skip
    row = first + tl.arange(0, ROWS)
    return start + row[:, None] * STRIDE + tl.arange(0, D)[None, :], row[:, None] < T


@triton.jit
def _load(
    start: tl.tensor, first: tl.tensor, STRIDE: tl.constexpr, ROWS: tl.constexpr, D: tl.constexpr, T: tl.constexpr,
) -> Any:  # fmt: skip
    pointers, inside = _rows(start, first, STRIDE, ROWS, D, T)
    return tl.load(pointers, inside, 0.0)


@triton.jit
def _store(start: tl.tensor, first: tl.tensor, value: tl.tensor, STRIDE: tl.constexpr, T: tl.constexpr) -> None:
    pointers, inside = _rows(start, first, STRIDE, value.shape[0], value.shape[1], T)
    tl.store(pointers, value, inside)


@triton.jit
def _scores(q: tl.tensor, k: tl.tensor, FIRST: tl.constexpr, T: tl.constexpr) -> Any:
    """In base 2, and very low for keys past the end."""
    scores = tl.dot(q, tl.trans(k)) * (LOG2_E * q.shape[1] ** -0.5)
    if FIRST + k.shape[0] > T:
        scores = tl.where((FIRST + tl.arange(0, k.shape[0]))[None, :] < T, scores, -1e30)
    return scores


@triton.jit
def _forward(
    QKV: tl.tensor, OUT: tl.tensor, LSE: tl.tensor, T: tl.constexpr, H: tl.constexpr, D: tl.constexpr, A: tl.constexpr,
    B: tl.constexpr, R: tl.constexpr,
) -> None:  # fmt: skip
    W: tl.constexpr = H * D
    program = tl.program_id(0).to(tl.int64)
    qkv, out = QKV + program // H * T * 3 * W + program % H * D, OUT + program // H * T * W + program % H * D
    ka, va = _load(qkv + W, 0, 3 * W, A, D, T), _load(qkv + 2 * W, 0, 3 * W, A, D, T)
    if B > 0:
        kb, vb = _load(qkv + W, A, 3 * W, B, D, T), _load(qkv + 2 * W, A, 3 * W, B, D, T)
    for first in range(0, T, R):
        q = _load(qkv, first, 3 * W, R, D, T)
        sa = _scores(q, ka, 0, T)
        peak = tl.max(sa, 1)
        if B > 0:
            sb = _scores(q, kb, A, T)
            peak = tl.maximum(peak, tl.max(sb, 1))
        pa = tl.exp2(sa - peak[:, None])
        total, mixed = tl.sum(pa, 1), tl.dot(pa.to(va.dtype), va)
        if B > 0:
            pb = tl.exp2(sb - peak[:, None])
            total, mixed = total + tl.sum(pb, 1), tl.dot(pb.to(vb.dtype), vb, mixed)
        _store(out, first, mixed * (1 / total)[:, None], W, T)
        row = first + tl.arange(0, R)
        tl.store(LSE + program * T + row, peak + tl.log2(total), row < T)


@triton.jit
def _tile_gradients(
    q: tl.tensor, do: tl.tensor, lse: tl.tensor, delta: tl.tensor, k: tl.tensor, v: tl.tensor, dq: tl.tensor,
    dk: tl.tensor, dv: tl.tensor, FIRST: tl.constexpr, T: tl.constexpr,
) -> Any:  # fmt: skip
    p = tl.exp2(_scores(q, k, FIRST, T) - lse[:, None])
    ds = (p * (tl.dot(do, tl.trans(v)) - delta[:, None]) * q.shape[1] ** -0.5).to(q.dtype)
    return tl.dot(ds, k, dq), tl.dot(tl.trans(ds), q, dk), tl.dot(tl.trans(p.to(q.dtype)), do, dv)


@triton.jit
def _backward(
    QKV: tl.tensor, OUT: tl.tensor, LSE: tl.tensor, DOUT: tl.tensor, DQKV: tl.tensor, T: tl.constexpr, H: tl.constexpr,
    D: tl.constexpr, A: tl.constexpr, B: tl.constexpr, R: tl.constexpr,
) -> None:  # fmt: skip
    W: tl.constexpr = H * D
    program = tl.program_id(0).to(tl.int64)
    wide, narrow = program // H * T * 3 * W + program % H * D, program // H * T * W + program % H * D
    qkv, dqkv = QKV + wide, DQKV + wide
    ka, va = _load(qkv + W, 0, 3 * W, A, D, T), _load(qkv + 2 * W, 0, 3 * W, A, D, T)
    dka, dva = tl.zeros((A, D), tl.float32), tl.zeros((A, D), tl.float32)
    if B > 0:
        kb, vb = _load(qkv + W, A, 3 * W, B, D, T), _load(qkv + 2 * W, A, 3 * W, B, D, T)
        dkb, dvb = tl.zeros((B, D), tl.float32), tl.zeros((B, D), tl.float32)
    for first in range(0, T, R):
        q, do = _load(qkv, first, 3 * W, R, D, T), _load(DOUT + narrow, first, W, R, D, T)
        delta = tl.sum(do.to(tl.float32) * _load(OUT + narrow, first, W, R, D, T).to(tl.float32), 1)
        row = first + tl.arange(0, R)
        lse = tl.load(LSE + program * T + row, row < T, 0.0)
        dq, dka, dva = _tile_gradients(q, do, lse, delta, ka, va, tl.zeros((R, D), tl.float32), dka, dva, 0, T)
        if B > 0:
            dq, dkb, dvb = _tile_gradients(q, do, lse, delta, kb, vb, dq, dkb, dvb, A, T)
        _store(dqkv, first, dq, 3 * W, T)
    _store(dqkv + W, 0, dka, 3 * W, T)
    _store(dqkv + 2 * W, 0, dva, 3 * W, T)
    if B > 0:
        _store(dqkv + W, A, dkb, 3 * W, T)
        _store(dqkv + 2 * W, A, dvb, 3 * W, T)


def _launch(kernel: Any, direction: str, heads: int, qkv: Tensor, *others: Tensor) -> None:
    frames, width = qkv.shape[-2], qkv.shape[-1] // 3 // heads
    main = max(1 << (frames.bit_length() - 1), 16)
    rest = max(triton.next_power_of_2(frames - main), 16) if frames > main else 0
    rows, warps = LAUNCH[direction] if width == 16 and main + rest <= 80 else (64, 4)
    grid = (qkv.shape[:-2].numel() * heads,)
    kernel[grid](qkv, *others, frames, heads, width, main, rest, rows, num_warps=warps, num_stages=1)


def allocate(qkv: Tensor, heads: int) -> list[Tensor]:
    """The output (..., frames, width) and each row's log-sum-exp (..., heads, frames)."""
    *leading, frames, wide = qkv.shape
    return [qkv.new_empty(*leading, frames, wide // 3), qkv.new_empty(*leading, heads, frames, dtype=torch.float32)]


def forward(qkv: Tensor, out: Tensor, lse: Tensor, heads: int) -> None:
    _launch(_forward, "forward", heads, qkv, out, lse)


def backward(qkv: Tensor, out: Tensor, lse: Tensor, dout: Tensor) -> Tensor:
    dqkv = torch.empty_like(qkv)
    _launch(_backward, "backward", lse.shape[-2], qkv, out, lse, dout, dqkv)
    return dqkv


@torch.library.custom_op("skelopt::attention", mutates_args=())
def _attention(qkv: Tensor, heads: int) -> list[Tensor]:
    out, lse = allocate(qkv, heads)
    forward(qkv.contiguous(), out, lse, heads)
    return [out, lse]


@torch.library.custom_op("skelopt::attention_backward", mutates_args=())
def _attention_backward(qkv: Tensor, out: Tensor, lse: Tensor, dout: Tensor) -> Tensor:
    return backward(qkv.contiguous(), out, lse, dout.contiguous())


_attention.register_fake(allocate)
_attention_backward.register_fake(lambda qkv, *_: qkv.new_empty(qkv.shape))
_attention.register_autograd(
    lambda ctx, gradients: (_attention_backward(*ctx.saved_tensors, gradients[0]), None),
    setup_context=lambda ctx, inputs, output: ctx.save_for_backward(inputs[0], *output),
)
fold_vmap_into_members(_attention)


def attention(qkv: Tensor, heads: int) -> Tensor:
    """Queries, keys and values side by side (batch, frames, 3 x width) as the heads' outputs (batch, frames, width)."""
    return _attention(qkv, heads)[0]
