"""YAML as plain data that remembers its lines. Scalars stay text: the schema, not YAML's guesses, gives them a type."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar, get_args

import yaml
from pydantic import BaseModel, ValidationError

from skeletal.errors import SkeloptError, suggest

MAX_BYTES, MAX_NODES, MAX_DEPTH = 2**20, 200_000, 20
Place = tuple[str | int, ...]
Model = TypeVar("Model", bound=BaseModel)


@dataclass
class Document:
    source: str
    data: Any = None
    lines: dict[Place, int] = field(default_factory=dict)

    @property
    def folder(self) -> Path:
        """What paths in the file are taken from."""
        return Path(self.source).parent

    def where(self, place: Place) -> str:
        line = next((self.lines[place[:n]] for n in range(len(place), 0, -1) if place[:n] in self.lines), None)
        return f"{self.source}, line {line}" if line else self.source

    @contextmanager
    def at(self, *place: str | int) -> Iterator[None]:
        """Errors raised inside get this place in the file."""
        try:
            yield
        except SkeloptError as error:
            raise SkeloptError(f"{self.where(place)}: {error}") from None

    def validate(self, model: type[Model], data: Any, *place: str | int) -> Model:
        try:
            return model.model_validate(data)
        except ValidationError as errors:
            error = min(errors.errors(), key=lambda error: error["type"] != "extra_forbidden")
            inner = error["loc"]
            if error["type"] == "extra_forbidden":
                cause = f"unknown key '{inner[-1]}'. {suggest(inner[-1], _keys_at(model, inner[:-1]))}"
            elif error["type"] == "string_pattern_mismatch":
                cause = (
                    f"a {inner[-1]} names a folder, so it has up to 100 letters, digits, spaces and . & % + , = @ ( ) -"
                )
            else:
                path = ".".join(part for part in (*place, *inner) if isinstance(part, str))
                cause = f"{path}: {error['msg'].removeprefix('Value error, ')}."
            raise SkeloptError(f"{self.where((*place, *inner))}: {cause}") from None


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    for part in place:
        if found := model.model_fields.get(str(part)):
            kinds = (found.annotation, *get_args(found.annotation))
            model = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, BaseModel)), model)
    return list(model.model_fields)


def _convert(node: yaml.Node, place: Place, document: Document) -> Any:
    document.lines.setdefault(place, node.start_mark.line + 1)
    if len(document.lines) > MAX_NODES or len(place) > MAX_DEPTH:
        raise SkeloptError(f"{document.source} has over {MAX_NODES:,} values or {MAX_DEPTH} levels, aliases counted.")
    if isinstance(node, yaml.SequenceNode):
        return [_convert(item, (*place, index), document) for index, item in enumerate(node.value)]
    if not isinstance(node, yaml.MappingNode):
        return None if not getattr(node, "style", None) and node.value in ("", "~", "null") else node.value
    mapping: dict[str, Any] = {}
    merged: dict[str, Any] = {}
    for key, value in node.value:
        line = key.start_mark.line + 1
        if not isinstance(key.value, str) or key.value in mapping:
            cause = f"'{key.value}' is given twice" if isinstance(key.value, str) else "a key must be a word"
            raise SkeloptError(f"{document.source}, line {line}: {cause}.")
        document.lines[(*place, key.value)] = line
        converted = _convert(value, (*place, key.value), document)
        if key.value == "<<" and isinstance(converted, dict):
            merged |= converted
        else:
            mapping[key.value] = converted
    return merged | mapping


def read_document(path: Path) -> Document:
    document = Document(str(path))
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SkeloptError(f"{path} is over the limit of {MAX_BYTES >> 20} MiB for a YAML file.")
        root = yaml.compose(path.read_bytes(), yaml.BaseLoader)
    except OSError as error:
        raise SkeloptError(f"{path} cannot be read: {error.strerror}.") from error
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise SkeloptError(f"{path}{line}: this is not valid YAML: {error.problem}.") from error
    except (yaml.YAMLError, RecursionError) as error:
        raise SkeloptError(f"{path} cannot be read as YAML text: {' '.join(str(error).split())}") from error
    document.data = root and _convert(root, (), document)
    if not isinstance(document.data, dict):
        raise SkeloptError(f"{path} is empty, or is not a mapping of `key: value` lines.")
    return document
