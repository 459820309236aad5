"""An exported model: one safetensors file whose header also holds its preprocessing and labels."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
from torch import Tensor

from skeletal.code import components
from skeletal.code.essence import format_1_digest
from skeletal.code.snapshots import is_live, split_reference
from skeletal.data.layouts import Layout
from skeletal.data.reading import Reading
from skeletal.errors import SkeloptError
from skeletal.parts.settings import Settings
from skeletal.serving.provenance import whole_dataset
from skeletal.training.roles import settings_for

FORMAT_VERSION, HEADER_KEY = 2, "skelopt"
# Roles whose code a trained model still runs. A user's transform or loss only served the training.
SERVING = ("model", "method", "normalization", "sampling", "stream")
AS_THEY_ARE = ("classes", "dataset", "synthetic", "key", "weight", "lengths", "scored")
Code = str | Path | Any  # a file, or the class or function itself


@dataclass(frozen=True)
class Description:
    settings: Settings
    layout: Layout
    classes: tuple[str, ...]
    reading: Reading
    dataset: str
    synthetic: bool
    key: int | None  # its trial's, from which its constructor's draws follow
    model_layout: Layout  # `layout`, unless it was fine-tuned from a model of other joints
    trained_on: frozenset[str] = frozenset()  # see `provenance`
    weight: float = 1  # among the models that a file fuses
    lengths: tuple[int, ...] = ()  # the quartiles of its training clips' frames
    scored: str | None = None  # the id of the trial in the store whose scores are of these weights


def _portable(value: Any) -> Any:
    """Without the folders of the machine that exported it, and as strict JSON has it."""
    if isinstance(value, str) and not is_live(value) and (parts := split_reference(value)):
        return f"{Path(parts[0]).name}:{parts[1]}"
    return "inf" if value == math.inf else value


def _revisions(settings: Settings) -> dict[str, int]:
    return {role: settings.parts[role].maker.revision for role in SERVING}


def _header(description: Description) -> dict[str, Any]:
    settings, reader = description.settings, description.reading.reader
    needed = components.installed([settings["model"], settings["method"], reader])
    values = {name: _portable(value) for name, value in settings.items()} | {"dataset": description.dataset}
    return {
        "format": FORMAT_VERSION,
        "settings": values | ({"init": Path(values["init"]).name} if "init" in values else {}),
        "layout": asdict(description.layout),
        "model_layout": asdict(description.model_layout),
        "reading": asdict(description.reading) | {"reader": _portable(reader)},
        "code": {_portable(one.reference): one.code for one in needed},
        "revision": _revisions(settings),
        "trained_on": " ".join(sorted(description.trained_on)),
        **{name: getattr(description, name) for name in AS_THEY_ARE},
    }


def to_file_bytes(models: Sequence[tuple[Description, bytes]]) -> bytes:
    """Of one model and its weights, or of several that are fused. Each of those has what it changes in the header."""
    headers, weights = [_header(one) for one, _ in models], [safetensors.torch.load(own) for _, own in models]
    header, tensors = headers[0], weights[0]
    if len(models) > 1:
        header = header | {"members": [{k: v for k, v in own.items() if v != header[k]} for own in headers]}
        tensors = {f"{number}/{name}": value for number, own in enumerate(weights) for name, value in own.items()}
    return safetensors.torch.save(tensors, {HEADER_KEY: json.dumps(header)})


def _trusted(reference: str, header: Mapping[str, Any], code: Sequence[Code], path: Path) -> str:
    """A model file names its code but never gets to run it: the caller has to name the same code too."""
    module, name = split_reference(reference) or ("", "")
    files = [str(one).removesuffix(f":{name}") for one in code if isinstance(one, str | Path)]
    objects = [one for one in code if not isinstance(one, str | Path)]
    others = {known.rpartition(":")[0] for known in header["code"]}
    renamed = [one for one in files if Path(one).name not in others]
    named = [one for one in files if Path(one).name == module] or renamed[: len(renamed) == 1]
    if is_live(reference):
        objects = objects or [components.load(components.refresh(f"{one}:{name}")) for one in named]
        options = [components.adopt(one) for one in objects]
    else:
        options = [components.refresh(f"{one}:{name}") for one in named]
    if not options:
        way = (
            f"Pass it as code={name}, or its file with --code."
            if is_live(reference)
            else f"Name it with --code {module}."
        )
        raise SkeloptError(f"{path} needs your own code, {name if is_live(reference) else reference}. {way}")
    for option, found in zip(options, components.installed(options), strict=True):
        file = option.rpartition(":")[0]
        if header["format"] == 1 and (
            not file.endswith(".py") or format_1_digest(Path(file), name) == header["code"][reference]
        ):
            return option
        if found.code == header["code"][reference]:
            return option
    raise SkeloptError(
        f"{next(iter(named), name)} has changed since {path} was exported. Use that version, or export again."
    )


def _from_format_1(header: dict[str, Any]) -> dict[str, Any]:
    """Every part was at its first revision, and there was no `method`: the model's own is still the default."""
    return header | {"revision": dict.fromkeys(SERVING, 1), "key": None}


def layout_in(header: Mapping[str, Any], key: str = "layout") -> Layout:
    own = header.get(key) or header["layout"]
    return Layout(own["name"], tuple(own["joints"]), tuple(map(tuple, own["bones"])), own["flat"])


def marks_in(header: Mapping[str, Any]) -> frozenset[str]:
    return frozenset(header.get("trained_on", "").split()) or whole_dataset(header["dataset"])


def _described(header: dict[str, Any], code: Sequence[Code], path: Path) -> Description:
    values = header["settings"] | {"ratio": float(header["settings"]["ratio"]), "transform": None, "init": None}
    if components.is_reference(values.get("loss")):
        values["loss"] = None
    for role in SERVING:
        if components.is_reference(values.get(role)):
            values[role] = _trusted(values[role], header, code, path)
    settings, reading = settings_for(values), Reading(**header["reading"])
    if reading.reader:
        reading = replace(reading, reader=_trusted(reading.reader, header, code, path))
    for role in SERVING:
        part = settings.parts[role].maker
        if not (part.serves_since or part.revision) <= header["revision"][role] <= part.revision:
            raise SkeloptError(f"{path} holds another revision of {settings[role]} than this skelopt. Export it again.")
    facts: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in header.items() if k in AS_THEY_ARE}
    facts |= {key: layout_in(header, key) for key in ("layout", "model_layout")}
    return Description(settings, reading=reading, trained_on=marks_in(header), **facts)


@contextmanager
def reading_model(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, safetensors.SafetensorError, KeyError, TypeError, ValueError) as error:
        raise SkeloptError(
            f"{path} is not a model that `skelopt export` wrote ({type(error).__name__}: {error})."
        ) from None


def read_contents(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """Its header, in today's format, and its tensors."""
    with safetensors.safe_open(path, "pt") as file:
        header = json.loads((file.metadata() or {})[HEADER_KEY])
    if header["format"] > FORMAT_VERSION:
        raise SkeloptError(f"{path} has format {header['format']}, which is newer than this skelopt. Upgrade skelopt.")
    return _from_format_1(header) if header["format"] == 1 else header, safetensors.torch.load_file(path)


def read_model_file(path: Path, code: Sequence[Code] = ()) -> list[tuple[Description, dict[str, Tensor]]]:
    """Its model, or those that it fuses."""
    with reading_model(path):
        header, tensors = read_contents(path)
        components.expire()
        if "members" not in header:
            return [(_described(header, code, path), tensors)]
        members = [header | own for own in header["members"]]
        every = {reference: digest for own in members for reference, digest in own["code"].items()}
        return [
            (
                _described(own | {"code": every | own["code"]}, code, path),
                {name.partition("/")[2]: value for name, value in tensors.items() if name.startswith(f"{number}/")},
            )
            for number, own in enumerate(members)
        ]
