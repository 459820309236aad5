"""The many spellings of a joint's name, brought to the one that layouts use."""

import re

from skeletal.data.layouts import SIDES

_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\d_A-Z]+|\d+")
_FILLERS = {
    "pose",
    "poselandmark",
    "landmark",
    "landmarks",
    "lm",
    "joint",
    "keypoint",
    "keypoints",
    "kp",
    "point",
    "pt",
    "body",
}
_SYNONYMS = {
    "pelvis": "hip_centre", "mid_hip": "hip_centre", "midhip": "hip_centre", "hip_center": "hip_centre",
    "hips": "hip_centre", "hip": "hip_centre", "root": "hip_centre", "spine_base": "hip_centre",
    "spine_mid": "spine", "torso": "spine", "shoulder_center": "neck", "shoulder_centre": "neck", "thorax": "neck",
    "handtip": "hand_tip", "bigtoe": "big_toe", "smalltoe": "small_toe",
}  # fmt: skip


def words(name: str) -> list[str]:
    """`LShoulder_x1` as l, shoulder, x, 1."""
    return [word.lower() for word in _WORDS.findall(name)]


def joint_key(parts: list[str]) -> str | int:
    """A joint's number, or else its usual name."""
    parts = [word for word in parts if word not in _FILLERS] or parts
    if parts and parts[-1].isdigit() and parts[:-1] in ([], ["l"], ["j"], ["p"], ["k"]):
        return int(parts[-1])
    if len(parts) > 1:
        spelt = [{"l": "left", "r": "right"}.get(word, word) for word in parts]
        parts = sorted(spelt, key=lambda word: word not in SIDES)
    side = parts[:1] if len(parts) > 1 and parts[0] in SIDES else []
    rest = "_".join(parts[len(side) :])
    return "_".join([*side, rest if side and rest == "hip" else _SYNONYMS.get(rest, rest)])


def usual_name(name: str) -> str:
    return str(joint_key(words(name)))
