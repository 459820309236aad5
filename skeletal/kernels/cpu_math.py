"""What the Numba kernels share: a small matrix product in fp32, the exponential, and aligned buffers."""

from typing import Any

import numpy as np
from numba import njit

from skeletal.kernels.lanes import WIDTH, clamp, full, load, power_of_two, repeat, store

LOG2_E = 1.4426950408889634
ROUNDER = 1.5 * 2**23  # adding it leaves a float's nearest integer in the last bits

kernel = njit(cache=True, nogil=True, error_model="numpy")


@kernel
def buffer(rows: int, columns: int) -> Any:
    """Zeros that start on a cache line."""
    flat = np.zeros(rows * columns + WIDTH, np.float32)
    start = -np.int64(flat.ctypes.data // 4) % WIDTH
    return flat[start : start + rows * columns].reshape(rows, columns)


@kernel
def exp2(x: Any) -> Any:
    """To within 2e-7 of its value, by Taylor's series around the nearest integer."""
    x = clamp(x, 60.0)  # so that its products are not subnormal, which is slow
    rounded = x + ROUNDER
    f = x - (rounded - ROUNDER)
    high = 0.009618129107628477 + f * (0.0013333558146428443 + f * 0.00015403530393381608)
    series = 1 + f * (0.6931471805599453 + f * (0.2402265069591007 + f * (0.05550410866482158 + f * high)))
    return series * power_of_two(rounded)


@kernel
def multiply(a: Any, b: Any, out: Any) -> None:
    """`out` becomes a @ b. The rows of `b` and `out` are contiguous, and a multiple of 16 long.

    Six rows of sums fill AVX2's registers. Past the end, the last row is done again.
    """
    last = len(a) - 1
    for column in range(0, b.shape[1], WIDTH):
        for r0 in range(0, len(a), 6):
            r1, r2, r3 = min(r0 + 1, last), min(r0 + 2, last), min(r0 + 3, last)
            r4, r5 = min(r0 + 4, last), min(r0 + 5, last)
            s0 = s1 = s2 = s3 = s4 = s5 = full(0)
            for k in range(a.shape[1]):
                x = load(b, (k, column))
                s0, s1, s2 = s0 + repeat(a, (r0, k)) * x, s1 + repeat(a, (r1, k)) * x, s2 + repeat(a, (r2, k)) * x
                s3, s4, s5 = s3 + repeat(a, (r3, k)) * x, s4 + repeat(a, (r4, k)) * x, s5 + repeat(a, (r5, k)) * x
            store(out, (r0, column), s0)
            store(out, (r1, column), s1)
            store(out, (r2, column), s2)
            store(out, (r3, column), s3)
            store(out, (r4, column), s4)
            store(out, (r5, column), s5)
