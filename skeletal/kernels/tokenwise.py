"""The parts of a Transformer block that treat each token alone, fused so that the MLP's hidden layer never
reaches memory: the backward pass computes it again.

Program (tile, member) takes R of a member's N tokens, of width D. The hidden layer, of width F, goes by in chunks
of C. Matrices are (outputs, inputs), as in `nn.Linear`. The block's vectors of width D come as the rows of VECTORS
(members, 9, D), which the constants below name. Their gradients leave as partial sums, in SUMS (members, tiles, 9, D).
"""

from typing import Any

import triton
import triton.language as tl

EPSILON = tl.constexpr(1e-5)
FIRST_NORM, QKV_BIAS, PROJECT_BIAS, SECOND_NORM, NARROW_BIAS, ROWS_IN_ALL = map(tl.constexpr, (0, 2, 5, 6, 8, 9))


@triton.jit
def _tokens(member: tl.tensor, first: tl.tensor, N: tl.constexpr, R: tl.constexpr) -> Any:
    """A column of token numbers, and whether each belongs to this member."""
    token = first + tl.arange(0, R)[:, None]
    return member.to(tl.int64) * N + token, token < N


@triton.jit
def _vector(start: tl.tensor, first: tl.tensor, WIDTH: tl.constexpr) -> Any:
    return tl.load(start + first + tl.arange(0, WIDTH))[None, :]


@triton.jit
def _row(VECTORS: tl.tensor, row: tl.tensor, D: tl.constexpr) -> Any:
    return _vector(VECTORS, (tl.program_id(1) * ROWS_IN_ALL + row) * D, D)


@triton.jit
def _normalise(x: tl.tensor, VECTORS: tl.tensor, row: tl.tensor) -> Any:
    standard, _ = _standardise(x)
    return standard * _row(VECTORS, row, x.shape[1]) + _row(VECTORS, row + 1, x.shape[1])


@triton.jit
def _tile(start: tl.tensor, STRIDE: tl.constexpr, ROWS: tl.constexpr, COLUMNS: tl.constexpr) -> Any:
    return start + tl.arange(0, ROWS)[:, None] * STRIDE + tl.arange(0, COLUMNS)[None, :]


@triton.jit
def _keep_sum(SUMS: tl.tensor, row: tl.tensor, value: tl.tensor) -> None:
    tile = tl.program_id(1).to(tl.int64) * tl.num_programs(0) + tl.program_id(0)
    tl.store(SUMS + (tile * ROWS_IN_ALL + row) * value.shape[1] + tl.arange(0, value.shape[1]), tl.sum(value, 0))


@triton.jit
def _standardise(x: tl.tensor) -> Any:
    centred = x - tl.sum(x, 1)[:, None] / x.shape[1]
    inverse = tl.rsqrt(tl.sum(centred * centred, 1)[:, None] / x.shape[1] + EPSILON)
    return centred * inverse, inverse


@triton.jit
def _norm_backward(x: tl.tensor, dnormed: tl.tensor, VECTORS: tl.tensor, SUMS: tl.tensor, row: tl.tensor) -> Any:
    standard, inverse = _standardise(x)
    _keep_sum(SUMS, row, dnormed * standard)
    _keep_sum(SUMS, row + 1, dnormed)
    d = dnormed * _row(VECTORS, row, x.shape[1])
    return inverse * (d - (tl.sum(d, 1)[:, None] + standard * tl.sum(d * standard, 1)[:, None]) / x.shape[1])


@triton.jit
def _gelu(x: tl.tensor) -> Any:
    """The value and the slope. The normal distribution is Abramowitz and Stegun's 26.2.17, good to 7.5e-8."""
    density = 0.3989422804014327 * tl.exp2(-0.7213475204444817 * x * x)
    t = tl.fdiv(1.0, 1.0 + 0.2316419 * tl.abs(x))
    tail = density * t * (0.31938153 + t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))))
    below = tl.where(x > 0, 1.0 - tail, tail)
    return x * below, below + x * density


@triton.jit
def _mlp_chunk(
    WIDEN: tl.tensor, WIDEN_BIAS: tl.tensor, NARROW: tl.tensor, member: tl.tensor, first: tl.tensor, D: tl.constexpr,
    F: tl.constexpr, C: tl.constexpr,
) -> Any:  # fmt: skip
    widen = tl.load(_tile(WIDEN + (member * F + first) * D, D, C, D))
    narrow = tl.load(_tile(NARROW + member * D * F + first, F, D, C))
    return widen, _vector(WIDEN_BIAS, member * F + first, C), narrow


@triton.jit
def before_attention(
    X: tl.tensor, VECTORS: tl.tensor, WEIGHT: tl.tensor, NORMED: tl.tensor, QKV: tl.tensor, N: tl.constexpr,
    D: tl.constexpr, R: tl.constexpr,
) -> None:  # fmt: skip
    member, column = tl.program_id(1), tl.arange(0, D)[None, :]
    token, inside = _tokens(member, tl.program_id(0) * R, N, R)
    normed = _normalise(tl.load(X + token * D + column, inside, 0.0), VECTORS, FIRST_NORM).to(NORMED.dtype.element_ty)
    tl.store(NORMED + token * D + column, normed, inside)
    for part in tl.static_range(3):
        weight = tl.load(_tile(WEIGHT + (member * 3 + part) * D * D, D, D, D))
        value = tl.dot(normed, tl.trans(weight)) + _row(VECTORS, QKV_BIAS + part, D)
        tl.store(QKV + (token * 3 + part) * D + column, value, inside)


@triton.jit
def before_attention_backward(
    X: tl.tensor, VECTORS: tl.tensor, WEIGHT: tl.tensor, DQKV: tl.tensor, DMIDDLE: tl.tensor, DX: tl.tensor,
    SUMS: tl.tensor, N: tl.constexpr, D: tl.constexpr, R: tl.constexpr,
) -> None:  # fmt: skip
    member, column = tl.program_id(1), tl.arange(0, D)[None, :]
    token, inside = _tokens(member, tl.program_id(0) * R, N, R)
    dnormed = tl.zeros((R, D), tl.float32)
    for part in tl.static_range(3):
        d = tl.load(DQKV + (token * 3 + part) * D + column, inside, 0.0)
        _keep_sum(SUMS, QKV_BIAS + part, d.to(tl.float32))
        dnormed = tl.dot(d, tl.load(_tile(WEIGHT + (member * 3 + part) * D * D, D, D, D)), dnormed)
    at = token * D + column
    dx = _norm_backward(tl.load(X + at, inside, 0.0), dnormed, VECTORS, SUMS, FIRST_NORM)
    tl.store(DX + at, dx + tl.load(DMIDDLE + at, inside, 0.0), inside)


@triton.jit
def after_attention(
    X: tl.tensor, MIXED: tl.tensor, VECTORS: tl.tensor, PROJECT: tl.tensor, WIDEN: tl.tensor, WIDEN_BIAS: tl.tensor,
    NARROW: tl.tensor, MIDDLE: tl.tensor, NORMED: tl.tensor, OUT: tl.tensor, N: tl.constexpr, D: tl.constexpr,
    F: tl.constexpr, C: tl.constexpr, R: tl.constexpr,
) -> None:  # fmt: skip
    member = tl.program_id(1)
    token, inside = _tokens(member, tl.program_id(0) * R, N, R)
    at = token * D + tl.arange(0, D)[None, :]
    projected = tl.dot(tl.load(MIXED + at, inside, 0.0), tl.trans(tl.load(_tile(PROJECT + member * D * D, D, D, D))))
    middle = projected + _row(VECTORS, PROJECT_BIAS, D) + tl.load(X + at, inside, 0.0)
    tl.store(MIDDLE + at, middle, inside)
    normed = _normalise(middle, VECTORS, SECOND_NORM).to(NORMED.dtype.element_ty)
    tl.store(NORMED + at, normed, inside)
    out = middle + _row(VECTORS, NARROW_BIAS, D)
    for first in range(0, F, C):
        widen, bias, narrow = _mlp_chunk(WIDEN, WIDEN_BIAS, NARROW, member, first, D, F, C)
        hidden, _slope = _gelu(tl.dot(normed, tl.trans(widen)) + bias)
        out = tl.dot(hidden.to(normed.dtype), tl.trans(narrow), out)
    tl.store(OUT + at, out, inside)


@triton.jit
def after_attention_backward(
    DOUT: tl.tensor, MIDDLE: tl.tensor, NORMED: tl.tensor, VECTORS: tl.tensor, PROJECT: tl.tensor, WIDEN: tl.tensor,
    WIDEN_BIAS: tl.tensor, NARROW: tl.tensor, DOUT_LOW: tl.tensor, DMIDDLE: tl.tensor, DMIDDLE_LOW: tl.tensor,
    DMIXED: tl.tensor, SUMS: tl.tensor, N: tl.constexpr, D: tl.constexpr, F: tl.constexpr, C: tl.constexpr,
    R: tl.constexpr,
) -> None:  # fmt: skip
    """The LOW outputs are copies in the products' precision, for the matrices' gradients."""
    member = tl.program_id(1)
    token, inside = _tokens(member, tl.program_id(0) * R, N, R)
    at = token * D + tl.arange(0, D)[None, :]
    dout, normed = tl.load(DOUT + at, inside, 0.0), tl.load(NORMED + at, inside, 0.0)
    _keep_sum(SUMS, NARROW_BIAS, dout)
    low = dout.to(normed.dtype)
    tl.store(DOUT_LOW + at, low, inside)
    dnormed = tl.zeros((R, D), tl.float32)
    for first in range(0, F, C):
        widen, bias, narrow = _mlp_chunk(WIDEN, WIDEN_BIAS, NARROW, member, first, D, F, C)
        _hidden, slope = _gelu(tl.dot(normed, tl.trans(widen)) + bias)
        dnormed = tl.dot((tl.dot(low, narrow) * slope).to(normed.dtype), widen, dnormed)
    dmiddle = dout + _norm_backward(tl.load(MIDDLE + at, inside, 0.0), dnormed, VECTORS, SUMS, SECOND_NORM)
    _keep_sum(SUMS, PROJECT_BIAS, dmiddle)
    dmiddle_low = dmiddle.to(normed.dtype)
    tl.store(DMIDDLE + at, dmiddle, inside)
    tl.store(DMIDDLE_LOW + at, dmiddle_low, inside)
    tl.store(DMIXED + at, tl.dot(dmiddle_low, tl.load(_tile(PROJECT + member * D * D, D, D, D))), inside)


@triton.jit
def mlp_weight_gradients(
    DOUT: tl.tensor, NORMED: tl.tensor, WIDEN: tl.tensor, WIDEN_BIAS: tl.tensor, NARROW: tl.tensor, DWIDEN: tl.tensor,
    DWIDEN_BIAS: tl.tensor, DNARROW: tl.tensor, SHARES: tl.constexpr, N: tl.constexpr, D: tl.constexpr, F: tl.constexpr,
    C: tl.constexpr, R: tl.constexpr,
) -> None:  # fmt: skip
    """Program (chunk, member, share) sums over its share of the tokens; outputs lead with (members, shares)."""
    first, member, share = tl.program_id(0) * C, tl.program_id(1), tl.program_id(2)
    widen, bias, narrow = _mlp_chunk(WIDEN, WIDEN_BIAS, NARROW, member, first, D, F, C)
    # Hidden units run down the rows, so each product's first factor is already where the last one left it.
    dwiden, dnarrow, dbias = tl.zeros((C, D), tl.float32), tl.zeros((C, D), tl.float32), tl.zeros((C,), tl.float32)
    for start in range(0, N, SHARES * R):
        token, inside = _tokens(member, start + share * R, N, R)
        at = token * D + tl.arange(0, D)[None, :]
        dout, normed = tl.load(DOUT + at, inside, 0.0), tl.load(NORMED + at, inside, 0.0)
        hidden, slope = _gelu(tl.dot(widen, tl.trans(normed)) + tl.trans(bias))
        dhidden = tl.dot(tl.trans(narrow), tl.trans(dout)) * slope
        dbias += tl.sum(dhidden, 1)
        dwiden = tl.dot(dhidden.to(normed.dtype), normed, dwiden)
        dnarrow = tl.dot(hidden.to(normed.dtype), dout, dnarrow)
    part = member.to(tl.int64) * SHARES + share
    tl.store(_tile(DWIDEN + (part * F + first) * D, D, C, D), dwiden)
    tl.store(_tile(DNARROW + part * D * F + first, F, D, C), tl.trans(dnarrow))
    tl.store(DWIDEN_BIAS + part * F + first + tl.arange(0, C), dbias)
