"""Triton kernels, and when they apply. Every other shape, precision or device takes the models' plain path.

This module imports no Triton, so it loads on any host.
"""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor

MAX_FRAMES = 128  # one attention program holds all of a window's keys
MAX_UNITS = 128  # one LSTM program holds all recurrent weights
# The block's and the LSTM's tiles are sized for the shared memory of an H100.
LARGE_SHARED_MEMORY = 208 * 1024

_override: ContextVar[bool | None] = ContextVar("kernels", default=None)


@contextmanager
def forced(on: bool) -> Iterator[None]:
    """Turns the kernels on or off whatever the device and precision, to compare them with the plain path."""
    token = _override.set(on)
    try:
        yield
    finally:
        _override.reset(token)


@cache
def has_triton(device: torch.device) -> bool:
    if device.type != "cuda" or torch.version.hip or not importlib.util.find_spec("triton"):
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


def compute_dtype(x: Tensor) -> torch.dtype:
    """What a matrix product of `x` runs in."""
    return torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype


def _usable(x: Tensor, shared_memory: int = 0) -> bool:
    if (override := _override.get()) is not None:
        return override
    if not has_triton(x.device) or compute_dtype(x) != torch.bfloat16:
        return False
    return getattr(torch.cuda.get_device_properties(x.device), "shared_memory_per_block_optin", 0) >= shared_memory


def has_attention(x: Tensor, frames: int, head_width: int) -> bool:
    return frames <= MAX_FRAMES and head_width in (16, 32, 64) and _usable(x)


def has_block(x: Tensor, heads: int, hidden: int) -> bool:
    _, frames, width = x.shape
    fits = width in (32, 64, 128) and hidden % 64 == 0
    return fits and has_attention(x, frames, width // heads) and _usable(x, LARGE_SHARED_MEMORY)


def has_lstm(x: Tensor, units: int) -> bool:
    return units <= MAX_UNITS and _usable(x, LARGE_SHARED_MEMORY)
