"""Skeleton layouts: named joints and the bones between them."""

from dataclasses import dataclass
from itertools import pairwise


@dataclass(frozen=True)
class Layout:
    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]

    def index(self, joint: str) -> int:
        return self.joints.index(joint)


def _sided(names: str) -> str:
    """`{side}_a {side}_b`, for the left and then the right."""
    return " ".join(names.format(side=side) for side in ("left", "right"))


def _layout(name: str, joints: str, *chains: str) -> Layout:
    names = tuple(joints.split())
    paths = dict.fromkeys(chain.format(side=side) for chain in chains for side in ("left", "right"))
    bones = tuple((names.index(a), names.index(b)) for path in paths for a, b in pairwise(path.split()))
    return Layout(name, names, bones)


_TRUNK = "hip_centre spine neck head"
_ARM = "{side}_shoulder {side}_elbow {side}_wrist"
_LEG = "{side}_hip {side}_knee {side}_ankle"
_FULL_ARM, _FULL_LEG = _ARM + " {side}_hand", _LEG + " {side}_foot"
_KINECT_BONES = (_TRUNK, f"neck {_FULL_ARM}", f"hip_centre {_FULL_LEG}")

KINECT20 = _layout("kinect20", f"{_TRUNK} {_sided(_FULL_ARM)} {_sided(_FULL_LEG)}", *_KINECT_BONES)
MSR20 = _layout(
    "msr20",
    "left_shoulder right_shoulder neck spine left_hip right_hip hip_centre left_elbow right_elbow left_wrist "
    "right_wrist left_hand right_hand left_knee right_knee left_ankle right_ankle left_foot right_foot head",
    *_KINECT_BONES,
)
FLORENCE15 = _layout(
    "florence15", f"head neck spine {_sided(_ARM)} {_sided(_LEG)}", "head neck spine", f"neck {_ARM}", f"spine {_LEG}"
)
