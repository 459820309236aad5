"""Counter-based random keys: a draw is a hash of what it is for, so it cannot depend on what else has run.

Keys are 32-bit numbers held in 64-bit integers. The same code serves Python ints, NumPy arrays and tensors.
"""

import zlib
from typing import Any

MASK = 0xFFFFFFFF


def _scramble(x: Any) -> Any:
    # Both multipliers are below 2**31, so no product overflows a signed 64-bit integer.
    x = ((x ^ (x >> 16)) * 0x21F0AAAD) & MASK
    x = ((x ^ (x >> 15)) * 0x735A2D97) & MASK
    return x ^ (x >> 15)


def derive(key: Any, *parts: Any) -> Any:
    """The key that follows from `key` and some counters or purposes (strings). Arrays broadcast."""
    for part in parts:
        counter = zlib.crc32(part.encode()) if isinstance(part, str) else part & MASK
        key = _scramble(_scramble((key + 0x9E3779B9) & MASK) ^ counter)
    return key
