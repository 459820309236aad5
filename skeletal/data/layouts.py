"""Skeleton layouts: named joints and the bones between them. Everything else is derived from the names."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

from skeletal.errors import SkeloptError

SIDES = ("left", "right")
ARM = ("shoulder", "elbow", "wrist", "hand", "hand_tip", "thumb", "index", "pinky")
LEG = ("hip", "knee", "ankle", "foot", "heel", "foot_index", "big_toe", "small_toe")
# Where a layout, or a clip, lacks a landmark, it is the mean of the first of these groups that it has.
STAND_INS: dict[str, list[tuple[str, ...]]] = {
    "hip_centre": [("left_hip", "right_hip")],
    "neck": [("left_shoulder", "right_shoulder")],
    "spine": [("neck", "hip_centre")],
    "head": [("nose",), ("left_ear", "right_ear"), ("left_eye", "right_eye"), ("left_ear",), ("right_ear",)],
    "left_hip": [("left_shoulder",)],
    "right_hip": [("right_shoulder",)],
}


@dataclass(frozen=True)
class Layout:
    name: str
    joints: tuple[str, ...]
    bones: tuple[tuple[int, int], ...]
    flat: bool = False  # 2D: every depth (y) is 0

    def index(self, joint: str) -> int:
        return self.joints.index(joint)

    def recipe(self, landmark: str, missing: frozenset[int] = frozenset()) -> list[tuple[int, float]] | None:
        """The joints and weights that give a landmark, without using those `missing`."""
        if landmark in self.joints and self.index(landmark) not in missing:
            return [(self.index(landmark), 1.0)]
        for group in STAND_INS.get(landmark, ()):
            parts = [self.recipe(name, missing) or [] for name in group]
            if all(parts):
                return [(joint, weight / len(group)) for part in parts for joint, weight in part]
        return None

    def locate(self, landmark: str, poses: Any, missing: frozenset[int] = frozenset()) -> Any:
        """(..., joints, 3) as the landmark's positions (..., 3); an array or a tensor."""
        if (recipe := self.recipe(landmark, missing)) is None:
            raise SkeloptError(f"The layout {self.name} has no {landmark}, nor the joints to derive it from.")
        return sum(weight * poses[..., joint, :] for joint, weight in recipe)

    @cached_property
    def limbs(self) -> dict[str, tuple[int, ...]]:
        """Those of the two arms and two legs that the layout has any joint of."""
        kinds = {"arm": ARM, "leg": LEG}
        found = {
            f"{side}_{kind}": tuple(self.index(name) for part in parts if (name := f"{side}_{part}") in self.joints)
            for kind, parts in kinds.items()
            for side in SIDES
        }
        return {limb: joints for limb, joints in found.items() if joints}

    def with_second_body(self) -> Self:
        count, second = len(self.joints), tuple(f"second_{joint}" for joint in self.joints)
        bones = tuple((a + count, b + count) for a, b in self.bones)
        return replace(self, name=f"{self.name}x2", joints=self.joints + second, bones=self.bones + bones)


def _sided(*parts: str) -> list[str]:
    """Left and right, part by part."""
    return [f"{side}_{part}" for part in parts for side in SIDES]


def _limb(side: str, parts: str) -> list[str]:
    return [f"{side}_{part}" for part in parts.split()]


# Each joint hangs from the first of these that the layout has. A part of a limb means that side's.
_PARENTS = {
    "spine": "hip_centre", "spine_shoulder": "spine", "neck": "spine_shoulder spine hip_centre", "nose": "neck",
    "head": "nose neck", "shoulder": "spine_shoulder neck", "elbow": "shoulder", "wrist": "elbow", "hand": "wrist",
    "hand_tip": "hand", "thumb": "hand wrist", "index": "wrist", "pinky": "wrist",
    "hip": "hip_centre spine neck shoulder", "knee": "hip", "ankle": "knee", "foot": "ankle", "heel": "ankle",
    "foot_index": "ankle", "big_toe": "ankle", "small_toe": "big_toe", "eye_inner": "nose", "eye": "eye_inner nose",
    "eye_outer": "eye", "ear": "eye_outer eye", "mouth": "nose",
}  # fmt: skip


def usual_bones(joints: Sequence[str]) -> tuple[tuple[int, int], ...]:
    """(parent, child) for each joint with a name that skelopt knows."""
    pairs = []
    for joint in joints:
        side = next((f"{side}_" for side in SIDES if joint.startswith(f"{side}_")), "")
        parents = [name for part in _PARENTS.get(joint.removeprefix(side), "").split() for name in (part, side + part)]
        pairs += [(parent, joint) for parent in parents if parent in joints][:1]
    if "neck" not in joints:  # the shoulders and hips then close the trunk, and the face hangs from it
        pairs += [
            *pairwise(_sided("shoulder")),
            *pairwise(_sided("hip")),
            *((one, "nose") for one in _sided("shoulder")),
        ]
    return tuple((joints.index(a), joints.index(b)) for a, b in pairs if a in joints and b in joints)


def named(name: str, *joints: str) -> Layout:
    return Layout(name, joints, usual_bones(joints))


_ARM, _LEG = "shoulder elbow wrist", "hip knee ankle"
_KINECT_LIMBS = [joint for parts in (_ARM + " hand", _LEG + " foot") for side in SIDES for joint in _limb(side, parts)]
_OPENPOSE_ARMS = ["nose", "neck", *_limb("right", _ARM), *_limb("left", _ARM)]
_OPENPOSE_REST = [*_limb("right", _LEG), *_limb("left", _LEG), "right_eye", "left_eye", "right_ear", "left_ear"]

KINECT20 = named("kinect20", "hip_centre", "spine", "neck", "head", *_KINECT_LIMBS)
KINECT25 = named(
    "kinect25", *KINECT20.joints, "spine_shoulder", *_limb("left", "hand_tip thumb"), *_limb("right", "hand_tip thumb")
)
MSR20 = named(
    "msr20", *_sided("shoulder"), "neck", "spine", *_sided("hip"), "hip_centre",
    *_sided("elbow", "wrist", "hand", "knee", "ankle", "foot"), "head",
)  # fmt: skip
FLORENCE15 = named(
    "florence15",
    "head",
    "neck",
    "spine",
    *(joint for parts in (_ARM, _LEG) for side in SIDES for joint in _limb(side, parts)),
)
H36M17 = named(
    "h36m17", "hip_centre", *_limb("right", _LEG), *_limb("left", _LEG), "spine", "neck", "nose", "head",
    *_limb("left", _ARM), *_limb("right", _ARM),
)  # fmt: skip
COCO17 = named("coco17", "nose", *_sided("eye", "ear", *_ARM.split(), *_LEG.split()))
COCO18 = named("coco18", *_OPENPOSE_ARMS, *_OPENPOSE_REST)
BODY25 = named(
    "body25", *_OPENPOSE_ARMS, "hip_centre", *_OPENPOSE_REST,
    *_limb("left", "big_toe small_toe heel"), *_limb("right", "big_toe small_toe heel"),
)  # fmt: skip
MEDIAPIPE33 = named(
    "mediapipe33", "nose", *_limb("left", "eye_inner eye eye_outer"), *_limb("right", "eye_inner eye eye_outer"),
    *_sided("ear", "mouth", *_ARM.split(), "pinky", "index", "thumb", *_LEG.split(), "heel", "foot_index"),
)  # fmt: skip
LAYOUTS = {
    layout.name: layout
    for layout in (KINECT20, KINECT25, MSR20, FLORENCE15, H36M17, COCO17, COCO18, BODY25, MEDIAPIPE33)
}
