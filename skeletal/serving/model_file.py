"""An exported model: one safetensors file whose header also holds its preprocessing and labels."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path

import safetensors
import safetensors.torch
from torch import Tensor

from skeletal import components
from skeletal.data.layouts import Layout
from skeletal.data.reading import Reading
from skeletal.errors import SkeloptError
from skeletal.methods import method_for
from skeletal.models import MODELS, Shape
from skeletal.settings import Settings
from skeletal.snapshots import split_reference, take_snapshot

FORMAT_VERSION, HEADER_KEY = 1, "skelopt"


@dataclass(frozen=True)
class Description:
    settings: Settings
    layout: Layout
    classes: tuple[str, ...]
    reading: Reading
    dataset: str
    synthetic: bool

    @property
    def shape(self) -> Shape:
        return Shape(self.settings.window or 0, self.layout, len(self.classes))


def _portable(reference: str | None) -> str | None:
    """Without the folders of the machine that exported it."""
    parts = split_reference(reference) if reference else None
    return f"{Path(parts[0]).name}:{parts[1]}" if parts else reference


def _revision(settings: Settings) -> list[int | str]:
    return [MODELS[settings.model].revision, method_for(settings).revision] if settings.model in MODELS else []


def to_file_bytes(description: Description, weights: bytes) -> bytes:
    settings, reader = description.settings, description.reading.reader
    # The transform only served the training.
    flat = settings.flat() | {"dataset": description.dataset, "model": _portable(settings.model), "transform": None}
    header = asdict(description) | {
        "format": FORMAT_VERSION,
        "settings": flat | ({"ratio": "inf"} if math.isinf(settings.ratio) else {}),
        "reading": asdict(description.reading) | {"reader": _portable(reader)},
        "code": {_portable(one.reference): one.digest for one in components.installed([settings.model, reader])},
        "revision": _revision(settings),
    }
    return safetensors.torch.save(safetensors.torch.load(weights), {HEADER_KEY: json.dumps(header)})


def _trusted(reference: str, digest: str, code: Sequence[str | Path], path: Path) -> str:
    """A model file names its code but never gets to run it: the caller has to name the same code too."""
    module, name = split_reference(reference) or ("", "")
    given = [str(one).removesuffix(f":{name}") for one in code]
    if not (matching := [one for one in given if Path(one).name == module] or given[: len(given) == 1]):
        raise SkeloptError(f"{path} needs your own code, {reference}. Name it with --code {module}.")
    snapshot = take_snapshot(f"{matching[0]}:{name}", Path())
    if snapshot.digest != digest:
        raise SkeloptError(f"{matching[0]} has changed since {path} was exported. Use that version, or export again.")
    components.install(snapshot)
    return snapshot.reference


def read_model_file(path: Path, code: Sequence[str | Path] = ()) -> tuple[Description, dict[str, Tensor]]:
    try:
        with safetensors.safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[HEADER_KEY])
        if header["format"] > FORMAT_VERSION:
            raise SkeloptError(
                f"{path} has format {header['format']}, which is newer than this skelopt. Upgrade skelopt."
            )
        own = header["layout"]
        layout = Layout(own["name"], tuple(own["joints"]), tuple(map(tuple, own["bones"])), own["flat"])
        settings = Settings.from_flat(
            header["settings"] | {"ratio": float(header["settings"]["ratio"]), "transform": None}
        )
        reading = Reading(**header["reading"])
        if settings.model not in MODELS:
            settings = replace(settings, model=_trusted(settings.model, header["code"][settings.model], code, path))
        if reading.reader:
            reading = replace(reading, reader=_trusted(reading.reader, header["code"][reading.reader], code, path))
        if header["revision"] != _revision(settings):
            raise SkeloptError(f"{path} holds another revision of {settings.model} than this skelopt. Export it again.")
        description = Description(
            settings, layout, tuple(header["classes"]), reading, header["dataset"], header["synthetic"]
        )
        return description, safetensors.torch.load_file(path)
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SkeloptError(
            f"{path} is not a model that `skelopt export` wrote ({type(error).__name__}: {error})."
        ) from None
