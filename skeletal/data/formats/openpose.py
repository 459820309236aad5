"""A folder of OpenPose's JSON files, one per frame. One person is followed through it."""

import json
import re
from pathlib import Path

import numpy as np

from skeletal.data.formats.recording import Numbers, Recording
from skeletal.data.formats.text import read_lines
from skeletal.errors import SkeloptError

# A detection is the same person within this many body sizes of where they were, and a little more for each frame since.
REACH, REACH_PER_FRAME = 0.5, 0.05


def frame_files(folder: Path) -> dict[int, Path]:
    """By the last number in each name."""
    found: dict[int, Path] = {}
    for path in folder.glob("[!.]*.[jJ][sS][oO][nN]"):
        if not (numbers := re.findall(r"\d{1,15}", path.stem)):
            raise SkeloptError(f"{path} has no frame number in its name.")
        if (other := found.setdefault(int(numbers[-1]), path)) != path:
            raise SkeloptError(f"{other} and {path} are the same frame. Give each video a folder of its own.")
    return dict(sorted(found.items()))


def read_people(path: Path) -> list[Numbers]:
    """Each detected person's (joints, x y confidence), with NaN where OpenPose wrote zeros."""
    try:
        people = json.loads("\n".join(read_lines(path)))["people"]
        found = [
            np.array(one.get("pose_keypoints_2d") or one["pose_keypoints"], float).reshape(-1, 3) for one in people
        ]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise SkeloptError(
            f"{path} is empty, cut short or not OpenPose's JSON ({type(error).__name__}: {error})."
        ) from None
    return [np.where(one[:, 2:] > 0, one, np.nan) for one in found if (one[:, 2] > 0).any()]


def _size(person: Numbers) -> float:
    return float((np.nanmax(person[:, :2], 0) - np.nanmin(person[:, :2], 0)).max())


def _distance(a: Numbers, b: Numbers) -> float:
    gaps = np.linalg.norm(a[:, :2] - b[:, :2], axis=1)
    centres = float(np.linalg.norm(np.nanmean(a[:, :2], 0) - np.nanmean(b[:, :2], 0)))
    return float(np.nanmedian(gaps)) if np.isfinite(gaps).any() else centres


def follow(frames: list[list[Numbers]]) -> Numbers:
    """From the largest and surest detection, forward and backward by nearness. NaN where that person is absent."""
    detections = ((index, person) for index, people in enumerate(frames) for person in people)
    start, main = max(detections, key=lambda found: _size(found[1]) * np.nansum(found[1][:, 2]))
    track, size = np.full((len(frames), *main.shape), np.nan), _size(main)
    track[start] = main
    for order in (range(start + 1, len(frames)), range(start - 1, -1, -1)):
        last = start
        for index in order:
            gaps = [_distance(person, track[last]) for person in frames[index]]
            if gaps and min(gaps) <= size * (REACH + REACH_PER_FRAME * abs(index - last)):
                track[index], last = frames[index][int(np.argmin(gaps))], index
    return track


def read_openpose(folder: Path, joints: int | None = None) -> Recording:
    if not (files := frame_files(folder)):
        raise SkeloptError(f"{folder} holds no OpenPose JSON files.")
    frames = [read_people(path) for path in files.values()]
    counts = {len(person): path for path, people in zip(files.values(), frames, strict=True) for person in people}
    if len(counts) > 1:
        raise SkeloptError(" and ".join(f"{path} has {count} joints" for count, path in counts.items()) + ".")
    track = follow(frames) if counts else np.full((len(frames), joints or 0, 3), np.nan)
    return Recording(track[..., :2], frames=np.array(list(files)))
