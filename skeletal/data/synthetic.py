"""A generated dataset: a jointed figure, posed by forward kinematics, that faces the camera.

Actions come in pairs that differ only in direction or side, so telling them apart takes the figure's own
bearings, and a model that has seen one viewpoint fails on others. Subjects differ in build, pace and posture.
"""

import numpy as np
from numpy.typing import NDArray

from skeletal.data.dataset import Clip, Dataset, PublishedSplit
from skeletal.data.layouts import KINECT20

Array = NDArray[np.float64]
SUBJECTS, TAKES, WINDOW = 10, 2, 24
PITCH, ROLL, YAW = 0, 1, 2  # about x (to the figure's right), y (its front) and z (up)

# Where each joint lies from its parent at rest, in metres, on the figure's right side.
REST = {
    "spine": (0, 0, 0.10), "neck": (0, 0, 0.38), "head": (0, 0, 0.20),
    "shoulder": (0.18, 0, -0.06), "elbow": (0.02, 0, -0.28), "wrist": (0, 0, -0.25), "hand": (0, 0, -0.08),
    "hip": (0.09, 0, -0.06), "knee": (0, 0, -0.43), "ankle": (0, 0, -0.41), "foot": (0, 0.12, -0.05),
}  # fmt: skip

# Action: (joint, axis, peak angle in radians, swings per clip) for each joint that moves.
ACTIONS = {
    "reach forward": (("right_shoulder", PITCH, 1.3, 1), ("right_elbow", PITCH, 0.3, 1)),
    "reach sideways": (("right_shoulder", ROLL, -1.3, 1), ("right_elbow", PITCH, 0.3, 1)),
    "wave right": (("right_shoulder", ROLL, -1.5, 1), ("right_elbow", ROLL, -0.9, 3)),
    "wave left": (("left_shoulder", ROLL, 1.5, 1), ("left_elbow", ROLL, 0.9, 3)),
    "kick forward": (("right_hip", PITCH, 0.8, 1), ("right_knee", PITCH, -0.4, 2)),
    "kick sideways": (("right_hip", ROLL, -0.7, 1), ("right_knee", PITCH, -0.4, 2)),
    "bow": (("spine", PITCH, -0.55, 1),),
    "lean sideways": (("spine", ROLL, 0.45, 1),),
}


def _turn(angles: Array) -> Array:
    """(..., 3) pitch, roll and yaw as (..., 3, 3) rotation matrices."""
    total = np.eye(3)
    for axis in (PITCH, ROLL, YAW):
        cross, angle = np.cross(np.eye(3), np.eye(3)[axis]), angles[..., axis, None, None]
        total = (np.eye(3) + np.sin(angle) * cross + (1 - np.cos(angle)) * cross @ cross) @ total
    return total


def _pose(angles: Array, build: Array) -> Array:
    """Joint angles (frames, joints, 3) and bone scales (joints,) as positions (frames, joints, 3)."""
    positions, turns = np.zeros_like(angles), _turn(angles)
    orientation = {0: turns[:, 0]}
    for parent, child in KINECT20.bones:
        side, _, part = KINECT20.joints[child].rpartition("_")
        offset = np.array(REST[part]) * (-1 if side == "left" else 1, 1, 1) * build[child]
        positions[:, child] = positions[:, parent] + orientation[parent] @ offset
        orientation[child] = orientation[parent] @ turns[:, child]
    return positions


def _perform(action: str, posture: Array, vigour: float, pace: float, random: np.random.RandomState) -> Array:
    """The joint angles of one take."""
    frames = round(WINDOW * pace * random.uniform(0.85, 1))
    time = np.linspace(0, 1, frames) ** random.uniform(0.7, 1.4)
    fidget = np.sin(2 * np.pi * (time[:, None, None] + random.uniform(size=posture.shape)))
    angles = posture + fidget * random.normal(0, 0.07, posture.shape)
    angles[:, 0] = (0, 0, random.normal(0, 0.15))
    for joint, axis, peak, swings in ACTIONS[action]:
        swing = peak * vigour * random.uniform(0.7, 1.2) * np.sin(np.pi * swings * time) ** 2
        angles[:, KINECT20.index(joint), axis] += swing
        angles[:, KINECT20.index(joint), 1 - axis] += swing * random.normal(0, 0.25)
    return angles


def generate() -> Dataset:
    random = np.random.RandomState(0)  # NumPy keeps this generator's stream the same in every version
    joints, clips = len(KINECT20.joints), []
    for subject in range(1, SUBJECTS + 1):
        build = random.uniform(0.85, 1.15) * random.uniform(0.95, 1.05, joints)
        posture = random.normal(0, 0.06, (joints, 3))
        vigour, pace = random.uniform(0.75, 1.2), random.uniform(0.75, 1)
        for action in ACTIONS:
            for take in range(1, TAKES + 1):
                positions = _pose(_perform(action, posture, vigour, pace, random), build)
                positions += random.normal((0, -2.5, 0), (0.3, 0.3, 0.05)) + random.normal(0, 0.01, positions.shape)
                # Whole millimetres, so that a last-digit difference between maths libraries leaves the hash alone.
                positions = np.rint(positions * 1000).astype(np.int64) / 1000
                columns = {"subject": str(subject), "take": str(take)}
                clips.append(Clip(f"s{subject:02}_{action}_{take}", positions.astype(np.float32), action, columns))
    xsub = PublishedSplit("subject", frozenset(map(str, range(1, SUBJECTS + 1, 2))))
    return Dataset("synthetic", KINECT20, clips, WINDOW, splits={"xsub": xsub}, synthetic=True)
