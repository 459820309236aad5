"""Poses in a CSV file: wide (a row per frame) or long (a row per joint), under the usual spellings of the columns."""

from pathlib import Path

import numpy as np

from skeletal.data.formats.recording import Numbers, Recording
from skeletal.data.formats.rows import Rows, read_rows
from skeletal.data.joint_names import joint_key, words
from skeletal.errors import SkeloptError

CHANNELS = {"x": 0, "y": 1, "z": 2} | dict.fromkeys(("v", "vis", "visibility", "c", "conf", "confidence", "score"), 3)
# Columns by their words, joined. Earlier spellings win.
FRAME = ("frame", "frameid", "framenumber", "framenum", "frameno", "frameindex", "frameidx")
TIME = ("timestamp", "timestampms", "time", "t")
JOINT = (
    *(stem + end for stem in ("landmark", "joint", "keypoint") for end in ("id", "index", "idx", "number", "", "name")),
    *("lmid", "bodypart", "name", "id", "index"),
)
PER_FRAME = {
    "label": ("label", "class", "action", "activity", "exercise"),
    "subject": ("subject", "subjectid", "participant"),
    "clip": ("clip", "clipid", "video", "videoid", "videoname", "sequence", "sequenceid"),
}
MOST_LONG_CELLS_PER_ROW = 50


def _find(header: list[str], spellings: tuple[str, ...]) -> int | None:
    names = ["".join(words(name)) for name in header]
    return next((names.index(spelling) for spelling in spellings if spelling in names), None)


def _wide_columns(header: list[str]) -> dict[str | int, dict[int, list[int]]]:
    """For each joint that has an x and a y, the columns of each channel."""
    found: dict[str | int, dict[int, list[int]]] = {}
    for column, parts in enumerate(map(words, header)):
        for end, rest in ((parts[-1:], parts[:-1]), (parts[:1], parts[1:])):
            if rest and end[0] in CHANNELS:
                found.setdefault(joint_key(rest), {}).setdefault(CHANNELS[end[0]], []).append(column)
                break
    return {joint: channels for joint, channels in found.items() if 0 in channels and 1 in channels}


def _long_columns(header: list[str]) -> dict[int, int]:
    found = {CHANNELS[name]: column for name in reversed(CHANNELS) if (column := _find(header, (name,))) is not None}
    return found if 0 in found and 1 in found else {}


def _is_header(header: list[str]) -> bool:
    return len(_wide_columns(header)) > 2 or bool(_long_columns(header))


def _per_row(rows: Rows, label_column: str | None) -> dict[str, list[str]]:
    spellings = PER_FRAME | ({"label": ("".join(words(label_column)),)} if label_column else {})
    found = {name: _find(rows.header, options) for name, options in spellings.items()}
    if label_column and found["label"] is None:
        raise SkeloptError(f"{rows.path} has no column '{label_column}'.")
    return {name: rows.texts(column) for name, column in found.items() if column is not None}


def _frame_numbers(rows: Rows, column: int) -> Numbers:
    numbers = rows.numbers([column])[:, 0]
    if len(blank := np.flatnonzero(~np.isfinite(numbers))):
        raise rows.fault(blank[0], f"'{rows.header[column]}' has no value")
    return numbers


def _recording(values: Numbers, channels: list[int], **rest: object) -> Recording:
    """From (frames, joints, channels). A depth that is blank or 0 throughout is no depth."""
    deep = 2 in channels and np.nan_to_num(values[..., 2]).any()
    return Recording(values[..., : 2 + bool(deep)], values[..., -1] if 3 in channels else None, **rest)  # type: ignore[arg-type]


def _read_wide(rows: Rows, label_column: str | None) -> Recording:
    joints = _wide_columns(rows.header)
    for joint, own in joints.items():
        if any(len(columns) > 1 for channel, columns in own.items() if channel < 3):
            raise SkeloptError(f"{rows.path} has several columns for one coordinate of joint {joint}.")
    if len({2 in own for own in joints.values()}) > 1:
        raise SkeloptError(
            f"{rows.path}: joint {next(j for j, own in joints.items() if 2 not in own)} has no z column."
        )
    channels = [channel for channel in range(4) if all(channel in own for own in joints.values())]
    values = rows.numbers([own[channel][0] for own in joints.values() for channel in channels])
    frames = None
    if (column := _find(rows.header, FRAME)) is not None and all(text.isdigit() for text in rows.texts(column)):
        frames = _frame_numbers(rows, column).astype(np.int64)
    shaped = values.reshape(len(values), len(joints), len(channels))
    return _recording(shaped, channels, joints=list(joints), per_frame=_per_row(rows, label_column), frames=frames)


def _read_long(rows: Rows, label_column: str | None) -> Recording:
    columns, joint_column = dict(sorted(_long_columns(rows.header).items())), _find(rows.header, JOINT)
    if (frame_column := _find(rows.header, FRAME + TIME)) is None or joint_column is None:
        raise SkeloptError(
            f"{rows.path} has a row per joint, so it needs a `frame` and a `landmark` or `joint` column."
        )
    per_row, numbers, texts = _per_row(rows, label_column), _frame_numbers(rows, frame_column), rows.texts(joint_column)
    if "" in texts:
        raise rows.fault(texts.index(""), f"'{rows.header[joint_column]}' has no value")
    keys = {text: joint_key(words(text.removesuffix(".0"))) for text in dict.fromkeys(texts)}
    joints = {key: index for index, key in enumerate(dict.fromkeys(keys.values()))}
    frames: dict[tuple[object, ...], int] = {}
    owners = zip(numbers.tolist(), *(column for name, column in per_row.items() if name != "label"), strict=True)
    frame = np.array([frames.setdefault(owner, len(frames)) for owner in owners])
    if len(frames) * len(joints) > MOST_LONG_CELLS_PER_ROW * len(frame):
        raise SkeloptError(
            f"{rows.path}: '{rows.header[joint_column]}' takes {len(joints)} values, so is not the joint."
        )
    place = frame * len(joints) + np.array([joints[keys[text]] for text in texts])
    first = np.unique(place, return_index=True)[1]
    if len(first) < len(place):
        again = int(np.setdiff1d(np.arange(len(place)), first)[0])
        raise rows.fault(again, f"joint {texts[again]} comes twice in frame {numbers[again]:g}; one person is read")
    values = np.full((len(frames) * len(joints), len(columns)), np.nan)
    values[place] = rows.numbers(list(columns.values()))
    starts = np.unique(frame, return_index=True)[1]
    counted = _find(rows.header, FRAME) is not None and not (numbers % 1).any()
    if not counted and len(per_row) == 0 and (np.diff(numbers[starts]) < 0).any():
        raise SkeloptError(f"{rows.path}: its rows are not in order of '{rows.header[frame_column]}'.")
    per_frame = {name: [column[row] for row in starts] for name, column in per_row.items()}
    shaped, own = values.reshape(len(frames), len(joints), -1), numbers[starts].astype(np.int64) if counted else None
    return _recording(shaped, list(columns), joints=list(joints), per_frame=per_frame, frames=own)


def read_pose_csv(path: Path, label_column: str | None = None) -> Recording:
    rows = read_rows(path, _is_header, "joints' columns such as nose_x, x0 or L0_x, or with frame, landmark, x and y")
    return _read_wide(rows, label_column) if len(_wide_columns(rows.header)) > 2 else _read_long(rows, label_column)
