"""Human3.6M (Ionescu et al.): a folder of h5 files, or VideoPose3D's `data_3d_h36m.npz`."""

import zipfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from skeletal.data.axes import to_inside
from skeletal.data.cache import Part, Recipe, cached, walk
from skeletal.data.dataset import Clip, Dataset, PublishedSplit
from skeletal.data.formats.arrays import read_member, reading_arrays
from skeletal.data.formats.published import H36M_JOINTS, read_h36m_file
from skeletal.data.formats.recording import Numbers
from skeletal.data.layouts import H36M17
from skeletal.errors import SkeloptError

ARCHIVE = "data_3d_h36m.npz"
WANTED = f"S*/MyPoses/3D_positions/*.h5 or {ARCHIVE}"
RENAMED = {"TakingPhoto": "Photo", "WalkingDog": "WalkDog"}  # the official names vary by subject
XSUB = PublishedSplit("subject", frozenset({"1", "5", "6", "7", "8"}))


def _clip(subject: str, take: str, metres: Numbers) -> Clip:
    action = take.split(" ")[0].split(".")[0]
    return Clip(f"{subject}/{take}", to_inside(metres, "z"), RENAMED.get(action, action), {"subject": subject[1:]})


def _from_h5(path: Path) -> list[Clip]:
    return [_clip(path.parts[-4], path.stem, read_h36m_file(path).positions / 1000)]


def _from_archive(path: Path) -> Iterator[Clip]:
    with reading_arrays(path), zipfile.ZipFile(path) as archive, archive.open("positions_3d.npy") as file:
        content = read_member(file, path)
    try:
        takes = {(s, take): np.asarray(x, np.float32) for s, own in content.item().items() for take, x in own.items()}
        for (subject, take), positions in sorted(takes.items()):
            yield _clip(subject, take, positions.reshape(len(positions), 32, 3)[:, H36M_JOINTS])
    except (AttributeError, TypeError, ValueError) as error:
        raise SkeloptError(f"{path} does not hold subjects' actions of shape (frames, 32, 3): {error}.") from None


def read(folder: Path) -> Dataset | None:
    every = [Path(path) for path in walk(folder)]
    paths = [path for path in every if path.match("S[0-9]*/MyPoses/3D_positions/*.h5")]
    paths = (
        list({path.parts[-4:]: path for path in paths}.values()) or [path for path in every if path.name == ARCHIVE][:1]
    )
    parts: list[Part] = [partial(_from_h5 if path.suffix == ".h5" else _from_archive, path) for path in paths]
    recipe = Recipe("h36m", str(folder), H36M17, 100, list(map(str, paths)), lambda: parts, splits={"xsub": XSUB})
    return cached(recipe) if paths else None
