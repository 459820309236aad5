"""The datasets that skelopt knows by name, and where each lies under `--data`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from skeletal.data import synthetic
from skeletal.data.dataset import Dataset, summarise
from skeletal.data.readers import florence, msr, utkinect
from skeletal.data.readers.text import find_files
from skeletal.data.windows import scaling_notes
from skeletal.errors import SkeloptError, suggest

SYNTHETIC = "synthetic"


@dataclass(frozen=True)
class Source:
    folder: str
    files: str  # a pattern that the folder must hold, at any depth
    page: str
    read: Callable[[Path], Dataset]


_msr = partial(Source, "msr-action3d", msr.FILES, "https://sites.google.com/view/wanqingli/data-sets/msr-action3d")
SOURCES = {
    "msr-action3d": _msr(msr.read),
    **{f"msr-action3d-{name}": _msr(partial(msr.read, action_set=name)) for name in msr.ACTION_SETS},
    "utkinect": Source(
        "utkinect", utkinect.FILES, "https://cvrc.ece.utexas.edu/KinectDatasets/HOJ3D.html", utkinect.read
    ),
    "florence3d": Source(
        "florence3d",
        florence.FILES,
        "https://www.micc.unifi.it/resources/datasets/florence-3d-actions-dataset/",
        florence.read,
    ),
}
DATASETS = (*SOURCES, SYNTHETIC)


def is_present(name: str, root: Path | None) -> bool:
    return name == SYNTHETIC or (root is not None and (root / SOURCES[name].folder).is_dir())


def how_to_get(name: str, root: Path | None) -> str:
    source = SOURCES[name]
    folder = root / source.folder if root else f"DIR/{source.folder}, then pass --data DIR or set SKELOPT_DATA"
    return f"Download {name} from {source.page} and unpack it into {folder}."


def load_dataset(name: str, root: Path | None = None) -> Dataset:
    if name == SYNTHETIC:
        return synthetic.generate()
    if name not in SOURCES:
        raise SkeloptError(f"Unknown dataset '{name}'. {suggest(name, DATASETS)}")
    if root is None or not is_present(name, root):
        raise SkeloptError(f"The dataset {name} was not found. {how_to_get(name, root)}")
    source = SOURCES[name]
    folder = root / source.folder
    if not find_files(folder, source.files):
        wanted = source.files.replace("[0-9]", "N")
        screen = name.startswith("msr") and find_files(folder, "*_skeleton.txt")
        aside = " Its *_skeleton.txt files are in screen units, not metres." if screen else ""
        raise SkeloptError(f"{folder} holds no {wanted}.{aside} {how_to_get(name, root)}")
    dataset = source.read(folder)
    if len(dataset.classes) < 2:
        found = "; ".join([f"{len(dataset.clips)} usable clips", *summarise(dataset.notes)])
        raise SkeloptError(f"{folder} holds fewer than two classes ({found}). {how_to_get(name, root)}")
    return replace(dataset, notes=[*dataset.notes, *scaling_notes(dataset)])
