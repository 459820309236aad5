"""What a parser returns."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

Numbers = NDArray[np.floating]


@dataclass(frozen=True)
class Recording:
    positions: Numbers  # (frames, joints, 2 or 3)
    confidence: Numbers | None = None  # (frames, joints)
    joints: list[str | int] | None = None  # as the file names or numbers them
    per_frame: dict[str, list[str]] = field(default_factory=dict)  # `label`, `subject` and `clip`, if rows have them
    frames: NDArray[np.int64] | None = None  # the file's own frame numbers
