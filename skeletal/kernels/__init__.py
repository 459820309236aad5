"""Kernels, and when they apply. Every other shape, precision or device takes the models' plain path.

This module imports neither Triton nor Numba, so it loads on any host.
"""

import importlib.util
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache

import torch
from torch import Tensor

MAX_FRAMES = 128  # one attention program holds all of a window's keys
MAX_UNITS = 128  # one LSTM program multiplies by all recurrent weights
MOST_THREADS = 2  # with more, PyTorch's own operators outrun a kernel on one core

_override: ContextVar[bool | None] = ContextVar("kernels", default=None)
_used: ContextVar[set[str] | None] = ContextVar("kernels used", default=None)


@contextmanager
def forced(on: bool) -> Iterator[None]:
    """Turns the kernels on or off whatever the device and precision, to compare them with the plain path."""
    token = _override.set(on)
    try:
        yield
    finally:
        _override.reset(token)


@contextmanager
def noting(used: set[str]) -> Iterator[None]:
    """Adds the name of each kernel that a model takes inside."""
    token = _used.set(used)
    try:
        yield
    finally:
        _used.reset(token)


def _taken(name: str, applies: bool) -> bool:
    if applies and (used := _used.get()) is not None:
        used.add(name)
    return applies


@cache
def cpu_has_bf16() -> bool:
    """The processor has the instructions, and neither ATen nor oneDNN has been capped below them."""
    native = torch.cpu._is_avx512_bf16_supported() and torch.backends.cpu.get_cpu_capability() == "AVX512"
    return native and torch.ops.mkldnn._is_mkldnn_bf16_supported()


@cache
def has_triton(device: torch.device) -> bool:
    if device.type != "cuda" or torch.version.hip or not importlib.util.find_spec("triton"):
        return False
    return torch.cuda.get_device_capability(device) >= (8, 0)


@cache
def has_numba() -> bool:
    if torch.backends.cpu.get_cpu_capability() not in ("AVX2", "AVX512"):
        return False
    try:
        importlib.import_module("skeletal.kernels.cpu_math")
    except (ImportError, RuntimeError):  # Numba is absent, refuses this NumPy, or has no folder for its cache
        return False
    return True


def compute_dtype(x: Tensor) -> torch.dtype:
    """What a matrix product of `x` runs in."""
    return torch.get_autocast_dtype(x.device.type) if torch.is_autocast_enabled(x.device.type) else x.dtype


def _usable(x: Tensor) -> bool:
    if (override := _override.get()) is not None:
        return override
    return has_triton(x.device) and compute_dtype(x) == torch.bfloat16


def has_attention(x: Tensor, frames: int, head_width: int) -> bool:
    return _taken("attention", frames <= MAX_FRAMES and head_width in (16, 32, 64) and _usable(x))


def has_block(x: Tensor, heads: int, hidden: int) -> bool:
    _, frames, width = x.shape
    fits = width in (32, 64, 128) and hidden % 64 == 0
    return _taken("block", fits and has_attention(x, frames, width // heads))


def has_lstm(x: Tensor, units: int) -> bool:
    return _taken("lstm", units <= MAX_UNITS and _usable(x))


def _cpu_kernels_pay(bf16: bool) -> bool:
    """They run on one core. The bf16 product is AVX-512's."""
    return (cpu_has_bf16() if bf16 else torch.get_num_threads() <= MOST_THREADS) and has_numba()


def _usable_on_cpu(x: Tensor, *dtypes: torch.dtype) -> bool:
    wanted = _used.get() is not None if (override := _override.get()) is None else override  # in a step, not a scoring
    return x.is_cpu and compute_dtype(x) in dtypes and wanted and torch.func.debug_unwrap(x) is x  # not vmapped


def fits_cpu_lstm(batch: int, units: int, bf16: bool) -> bool:
    """PyTorch's own layer is as fast on more units, and on too few windows to fill half a register."""
    return batch > 8 and units <= MAX_UNITS and _cpu_kernels_pay(bf16)


def has_cpu_lstm(x: Tensor, units: int) -> bool:
    usable = _usable_on_cpu(x, torch.bfloat16, torch.float32)
    return _taken("lstm", usable and fits_cpu_lstm(len(x), units, compute_dtype(x) == torch.bfloat16))


def has_cpu_attention(x: Tensor, head_width: int) -> bool:
    return _taken("attention", _usable_on_cpu(x, torch.float32) and head_width % 16 == 0 and _cpu_kernels_pay(False))
