"""NumPy files: one array of positions, saved alone or in an npz."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy

from skeletal.data.formats.pickles import load_pickle
from skeletal.data.formats.recording import Recording
from skeletal.data.formats.text import MAX_FILE_BYTES
from skeletal.errors import SkeloptError


@contextmanager
def reading_arrays(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, ValueError, EOFError, KeyError, zipfile.BadZipFile, zlib.error) as error:
        raise SkeloptError(f"{path} is empty, cut short or no NumPy file of the expected kind: {error}.") from None


def read_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    """Shape, whether in Fortran's order, and type. The file is left at the data."""
    return npy.read_array_header_1_0(file) if npy.read_magic(file) == (1, 0) else npy.read_array_header_2_0(file)


def read_member(file: IO[bytes], path: Path, limit: int = MAX_FILE_BYTES) -> Any:
    shape, _, dtype = read_header(file)
    if dtype.hasobject:
        return load_pickle(file, path)
    if np.prod(shape, dtype=float) * dtype.itemsize > limit:
        raise SkeloptError(f"{path} holds an array of shape {shape}, over the limit of {limit >> 20} MiB for one clip.")
    file.seek(0)
    return npy.read_array(file, allow_pickle=False)


def _only_array(path: Path, key: str | None) -> Any:
    if path.suffix.lower() == ".npy":
        with path.open("rb") as file:
            return read_member(file, path)
    with zipfile.ZipFile(path) as archive:
        names = [name.removesuffix(".npy") for name in archive.namelist()]
        if (key or (len(names) > 1)) and key not in names:
            raise SkeloptError(f"{path} holds the arrays {', '.join(names)}. Name one of them as `key` in the card.")
        with archive.open(f"{key or ''.join(names)}.npy") as file:
            return read_member(file, path)


def as_recording(array: Any, path: Path, joints: int | None, confidence: bool) -> Recording:
    """From (frames, joints, channels), perhaps behind an axis of one person, or (frames, joints x channels)."""
    try:
        numbers = np.asarray(array, dtype=np.float64)
    except (TypeError, ValueError):
        raise SkeloptError(f"{path} does not hold one rectangular array of numbers.") from None
    if numbers.ndim == 4 and len(numbers) == 1:
        numbers = numbers[0]
    if numbers.ndim == 2 and joints and numbers.shape[1] % joints == 0:
        numbers = numbers.reshape(len(numbers), joints, numbers.shape[1] // joints)
    if numbers.ndim != 3 or numbers.shape[2] - confidence not in (2, 3, 4 - confidence):
        expected = f"(frames, {joints or 'joints'}, 2 or 3{', and a confidence' * confidence})"
        raise SkeloptError(f"{path} has the shape {np.shape(array)}; expected {expected}.")
    if confidence or numbers.shape[2] == 4:
        return Recording(numbers[..., :-1], numbers[..., -1])
    return Recording(numbers)


def read_array(path: Path, joints: int | None = None, key: str | None = None, confidence: bool = False) -> Recording:
    with reading_arrays(path):
        return as_recording(_only_array(path, key), path, joints, confidence)
