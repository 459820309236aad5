"""Generated files in the layouts that the datasets' publishers use."""

import numpy as np

from skeletal.data.layouts import FLORENCE15, KINECT20, MSR20
from skeletal.data.readers.utkinect import ACTIONS
from tests.skeletal.helpers import DATASET


def kinect_positions(number, layout=KINECT20):
    """A synthetic clip as a Kinect would give it: y up, z away from the camera."""
    positions = DATASET.clips[number].positions[:, [KINECT20.index(joint) for joint in layout.joints]]
    return np.stack([positions[..., 0], positions[..., 2], -positions[..., 1]], -1)


def write_msr(root):
    folder = root / "msr-action3d" / "MSRAction3DSkeletonReal3D"
    folder.mkdir(parents=True)
    for number, (action, subject) in enumerate((a, s) for a in (1, 2, 3) for s in (1, 2, 3)):
        positions = kinect_positions(number, MSR20)
        if (action, subject) == (3, 3):
            positions[2] = 0
        rows = np.pad(positions.reshape(-1, 3), ((0, 0), (0, 1)))
        np.savetxt(folder / f"a{action:02}_s{subject:02}_e01_skeleton3D.txt", rows, "%.6f")
    return folder


def write_utkinect(root):
    folder = root / "utkinect"
    (folder / "joints").mkdir(parents=True)
    lines = []
    for subject in (1, 2, 3):
        frames = np.concatenate([kinect_positions(16 * subject + k)[:10] for k in range(10)]).reshape(100, -1)
        ids = 2956 + 10 * np.arange(100)
        ids[3] = ids[2]
        np.savetxt(folder / "joints" / f"joints_s{subject:02}_e01.txt", np.column_stack([ids, frames]), "%.6f")
        lines += [
            f"s{subject:02}_e01",
            *(f"{name}: {2956 + 100 * k} {3046 + 100 * k} " for k, name in enumerate(ACTIONS)),
        ]
    lines[16], lines[29] = "carry:  NaN NaN", "push: 2556 3646"
    (folder / "actionLabel.txt").write_text("\n".join(lines) + "\n")
    return folder


def write_florence(root):
    folder = root / "florence3d"
    folder.mkdir(parents=True)
    rows = [
        [video + 1, video // 2 + 1, video % 2 + 1, *(1000 * frame.ravel())]
        for video in range(6)
        for frame in kinect_positions(video, FLORENCE15)
    ]
    np.savetxt(folder / "Florence_dataset_WorldCoordinates.txt", rows, "%.3f")
    return folder
