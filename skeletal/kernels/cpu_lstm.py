"""An LSTM layer on one CPU core. A register's lanes are sixteen windows, so no number of units is padded.

Tensors are (rows, groups, frames + 1, 16). `seen` holds what each frame's product reads: the last state, the inputs,
and a one for the bias. The gradient of all weights is then a single matrix product.
"""

from typing import Any

import numpy as np
import torch
from numba import types
from numba.extending import overload
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn import functional

from skeletal.kernels import compute_dtype
from skeletal.kernels.cpu_math import LOG2_E, buffer, exp2, kernel, multiply
from skeletal.kernels.lanes import TILE, WIDTH, dot, load, pair, store, zeros
from skeletal.kernels.operators import arrays, cpu_operator


@kernel
def _sigmoid(x: Any) -> Any:
    return 1 / (1 + exp2(-LOG2_E * x))


@kernel
def _tanh(x: Any) -> Any:
    return 2 * _sigmoid(2 * x) - 1


@kernel
def _product_in_fp32(weights: Any, source: Any, group: int, t: int, frame: Any, out: Any) -> None:
    for k in range(len(frame)):
        store(frame, (k,), load(source, (k, group, t)))
    multiply(weights, frame, out)


@kernel
def _product_in_bf16(tiles: Any, source: Any, group: int, t: int, pairs: Any, out: Any) -> None:
    for k in range(len(pairs)):
        store(pairs, (k,), pair(load(source, (2 * k, group, t)), load(source, (2 * k + 1, group, t))))
    for tile in range(len(tiles)):
        sums = zeros()
        for k in range(len(pairs)):
            sums = dot(sums, load(pairs, (k,)), tiles, (tile, k))
        for row in range(TILE):
            store(out, (tile * TILE + row,), sums[row])


@kernel
def _prepare_fp32(weights: Any) -> Any:
    return np.ascontiguousarray(weights), buffer(weights.shape[1], WIDTH), buffer(len(weights), WIDTH)


@kernel
def _prepare_bf16(weights: Any) -> Any:
    count, pairs = -(-len(weights) // TILE), weights.shape[1] // 2
    tiles = np.zeros((count, pairs, TILE, 2), np.int16)
    for row in range(len(weights)):
        ours = tiles[row // TILE, :, row % TILE]
        for k in range(pairs):
            ours[k, 0], ours[k, 1] = weights[row, 2 * k], weights[row, 2 * k + 1]
    return tiles, buffer(pairs, WIDTH), buffer(count * TILE, WIDTH)


def _by_precision(in_fp32: Any, in_bf16: Any) -> Any:
    """For kernels to call: the one that suits its first argument."""

    def choose(*arguments: Any) -> Any:
        chosen = in_fp32 if arguments[0].dtype == types.float32 else in_bf16
        return lambda *arguments: chosen(*arguments)

    overload(choose, strict=False)(choose)
    return choose


# Weights in the order that `_product` reads them, and its two buffers.
_prepare = _by_precision(_prepare_fp32, _prepare_bf16)
# The last buffer becomes the weights times one group's frame of `source`.
_product = _by_precision(_product_in_fp32, _product_in_bf16)


@kernel
def _forward(weights: Any, seen: Any, gates: Any, cells: Any) -> None:
    groups, frames, units = gates.shape[:3]
    tiles, pairs, z = _prepare(weights)
    for group in range(groups):
        cells[group, 0] = 0
        for t in range(frames):
            _product(tiles, seen, group, t, pairs, z)
            for unit in range(units):
                i, f = _sigmoid(load(z, (unit,))), _sigmoid(load(z, (units + unit,)))
                g, o = _tanh(load(z, (2 * units + unit,))), _sigmoid(load(z, (3 * units + unit,)))
                cell = f * load(cells, (group, t, unit)) + i * g
                store(cells, (group, t + 1, unit), cell)
                store(seen, (unit, group, t + 1), o * _tanh(cell))
                for number, gate in enumerate((i, f, g, o)):
                    store(gates, (group, t, unit, number), gate)


@kernel
def _backward(transposed: Any, gates: Any, cells: Any, dh: Any, dz: Any, dx: Any) -> None:
    groups, frames, units = gates.shape[:3]
    tiles, pairs, dseen = _prepare(transposed)
    for group in range(groups):
        dcells, dseen[:] = buffer(units, WIDTH), 0
        for t in range(frames - 1, -1, -1):
            for unit in range(units):
                i, f = load(gates, (group, t, unit, 0)), load(gates, (group, t, unit, 1))
                g, o = load(gates, (group, t, unit, 2)), load(gates, (group, t, unit, 3))
                squashed = _tanh(load(cells, (group, t + 1, unit)))
                dstate = load(dh, (unit, group, t)) + load(dseen, (unit,))
                dcell = load(dcells, (unit,)) + dstate * o * (1 - squashed * squashed)
                store(dcells, (unit,), dcell * f)
                store(dz, (unit, group, t), dcell * g * i * (1 - i))
                store(dz, (units + unit, group, t), dcell * load(cells, (group, t, unit)) * f * (1 - f))
                store(dz, (2 * units + unit, group, t), dcell * i * (1 - g * g))
                store(dz, (3 * units + unit, group, t), dstate * squashed * o * (1 - o))
            _product(tiles, dz, group, t, pairs, dseen)
            for row in range(len(dx)):
                store(dx, (row, group, t), load(dseen, (units + row,)))


def _allocate(x: Tensor, weights: Tensor) -> list[Tensor]:
    (_, groups, frames, _), units = x.shape, len(weights) // 4
    seen, gates = x.new_empty(weights.shape[1], groups, frames + 1, WIDTH), x.new_empty(groups, frames, units, 4, WIDTH)
    return [seen, gates, x.new_empty(groups, frames + 1, units, WIDTH, dtype=torch.float32)]


def _allocate_gradients(dh: Tensor, weights: Tensor, gates: Tensor, cells: Tensor, inputs: int) -> list[Tensor]:
    units, groups, frames, _ = dh.shape
    return [dh.new_empty(4 * units, groups, frames + 1, WIDTH), dh.new_empty(inputs, groups, frames, WIDTH)]


@cpu_operator("cpu_lstm", _allocate)
def _scan(x: Tensor, weights: Tensor) -> list[Tensor]:
    results, units = _allocate(x, weights), len(weights) // 4
    results[0].zero_()[units : units + len(x), :, :-1] = x
    results[0][units + len(x)] = 1
    _forward(*arrays(weights.contiguous(), *results))
    return results


@cpu_operator("cpu_lstm_backward", _allocate_gradients)
def _scan_backward(dh: Tensor, weights: Tensor, gates: Tensor, cells: Tensor, inputs: int) -> list[Tensor]:
    """The gradients of the gates' sums, and of the first `inputs` inputs."""
    dz, dx = _allocate_gradients(dh, weights, gates, cells, inputs)
    dz[:, :, -1] = 0
    _backward(*arrays(weights.T[: len(dh) + inputs], gates, cells, dh.contiguous(), dz, dx))
    return [dz, dx]


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weights: Tensor) -> Tensor:
        seen, gates, cells = _scan(x, weights)
        ctx.inputs = len(x) * ctx.needs_input_grad[0]
        ctx.save_for_backward(seen, weights, gates, cells)
        return seen[: len(weights) // 4, :, 1:]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, dh: Tensor) -> tuple[Tensor | None, Tensor]:
        seen, *others = ctx.saved_tensors
        dz, dx = _scan_backward(dh, *others, ctx.inputs)
        return dx if ctx.inputs else None, dz.flatten(1) @ seen.flatten(1).T


def _padded(tensor: Tensor, dimension: int, multiple: int) -> Tensor:
    extra = -tensor.shape[dimension] % multiple
    return functional.pad(tensor, (0, 0) * (tensor.ndim - 1 - dimension) + (0, extra)) if extra else tensor


def layer(x: Tensor, inputs: Tensor, recurrent: Tensor, bias: Tensor) -> Tensor:
    """(batch, frames, inputs) as the states (batch, frames, units). The weights are as `nn.LSTM` holds them."""
    dtype = compute_dtype(x)
    weights = _padded(torch.cat([recurrent, inputs, bias[:, None]], 1).to(dtype), 1, 2)
    grouped = _padded(x.to(dtype), 0, WIDTH).unflatten(0, (-1, WIDTH)).permute(3, 0, 2, 1)
    states = _Layer.apply(grouped, weights).permute(1, 3, 2, 0).flatten(0, 1)
    return states[: len(x)] if len(x) % WIDTH else states  # a slice's gradient would undo the layout
