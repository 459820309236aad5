"""The pathological gait dataset (Jun et al. 2020), in place of the viewpoint paper's private one."""

import re
from functools import partial
from pathlib import Path

from skeletal.data.axes import to_inside
from skeletal.data.cache import Recipe, cached, walk
from skeletal.data.dataset import Clip, Dataset
from skeletal.data.formats.published import read_gait_file
from skeletal.data.layouts import KINECT25
from skeletal.data.reading import zeros_as_missing

WANTED = "humanN_<gait>N_SkeletonDataN.csv"
_NAME = re.compile(r"(human(\d+)_([a-z_-]+)\d+)_skeletondata(\d+)\.csv$")


def _read(path: str, walk: str, subject: str, gait: str, sensor: str) -> list[Clip]:
    positions = to_inside(zeros_as_missing(read_gait_file(Path(path)).positions, KINECT25), "z")
    # The six sensors saw one walk, so their files belong in one fold.
    return [Clip(f"{walk}_{sensor}", positions, gait, {"subject": subject, "view": sensor}, group=walk)]


def read(folder: Path) -> Dataset | None:
    found = {name.groups(): path for path in walk(folder, ".csv") if (name := _NAME.search(path.lower()))}
    parts = [partial(_read, path, *fields) for fields, path in sorted(found.items())]
    return cached(Recipe("gait", str(folder), KINECT25, 60, list(found.values()), lambda: parts)) if found else None
