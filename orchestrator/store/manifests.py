"""A sweep's manifest: its resolved study and its trials' ids. With it, results need neither data nor study file."""

import json
import math
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, PlainSerializer, ValidationError

from orchestrator.store.files import Files, StoreError
from orchestrator.store.reader import check_version
from orchestrator.store.schema import FORMAT_VERSION
from search_spaces.language.document import read_document
from search_spaces.language.model import Study
from search_spaces.trials.digests import scoring_id
from skeletal.errors import SkeloptError, suggest
from skeletal.parts.test_sets import is_dataset


def _spell(data: Any, encode: bool, key: str = "") -> Any:
    """JSON has no infinity, so an endless ratio is stored as "inf"."""
    if isinstance(data, dict):
        return {name: _spell(value, encode, name) for name, value in data.items()}
    if isinstance(data, list):
        return [_spell(value, encode, key) for value in data]
    if key == "ratio" and data in (math.inf, "inf"):
        return "inf" if encode else math.inf
    return data


Values = Annotated[
    dict[str, Any], BeforeValidator(lambda data: _spell(data, False)), PlainSerializer(lambda data: _spell(data, True))
]


class DatasetRecord(BaseModel):
    name: str
    fingerprint: str
    synthetic: bool
    description: str
    classes: list[str]
    notes: list[str]


class Candidate(BaseModel):
    values: Values
    score: float | None  # the mean over the validation folds, as far as it was trained
    state: str  # complete, pruned, invalid or failed
    first_score: float | None = None  # at the first stop, which all of its generation reach


class SearchRecord(BaseModel):
    fold: int | None  # None for the search on all the data
    candidates: list[Candidate] = []
    pick: Values | None = None


class FusionRecord(BaseModel):
    members: list[int]  # arms of the same sweep, by their numbers
    weights: list[float] | None  # None where they are picked on validation clips


class ArmRecord(BaseModel):
    key: str  # the same in every sweep that has this arm
    settings: Values
    places: list[Values]  # the axes' values, as asked for, of each cell that came to this arm
    scored_as: dict[str, str] = {}  # test sets that the arm's settings change, such as GN to GN@2
    folds: int
    seeds: int
    trials: list[str | None]  # fold by fold, seed by seed; None until a search has picked
    searches: list[SearchRecord] = []
    optimistic: bool = False  # its settings were picked on the data that it is scored on
    weights: int | None = None  # of its model
    flops: int | None = None  # of one window through it
    pretrained_on_tests: bool = False  # its `init` was trained on some of the clips that it is scored on
    fusion: FusionRecord | None = None  # such arms train nothing, and come after all the others

    def tests_elsewhere(self, test_set: str) -> bool:
        """Whether that is another dataset."""
        return is_dataset(self.scored_as.get(test_set, test_set))

    def scoring(self, trial: str, test_set: str, revision: int) -> str:
        return scoring_id(trial, self.scored_as.get(test_set, test_set), revision)


class Manifest(BaseModel):
    format: int = FORMAT_VERSION
    id: str  # a hash of the study and its trials
    name: str = ""  # of the file, which `--sweep` takes
    study: Annotated[
        Study,
        BeforeValidator(lambda data: _spell(data, False)),
        PlainSerializer(lambda study: _spell(study.model_dump(exclude_defaults=True), True)),
    ]
    command: str
    data: str | None
    versions: dict[str, str]
    scoring_revision: int
    datasets: dict[str, DatasetRecord]
    arms: list[ArmRecord]
    caveats: list[str] = []  # about its splits, to go under every table

    def members(self, arm: ArmRecord) -> list[ArmRecord]:
        """Those that it fuses, or else itself."""
        return [self.arms[number] for number in arm.fusion.members] if arm.fusion else [arm]

    def trial_ids(self) -> list[str]:
        return list(dict.fromkeys(trial for arm in self.arms for trial in arm.trials if trial))


def sweep_names(files: Files, study: str) -> list[str]:
    """Oldest first."""
    return [name.removesuffix(".json") for name in files.sizes(f"studies/{study}") if name.endswith(".json")]


def save_manifest(files: Files, manifest: Manifest) -> None:
    """Running the latest sweep again keeps its name."""
    if not manifest.name:
        latest = sweep_names(files, manifest.study.name)[-1:]
        stamp = f"{datetime.now(UTC):%Y%m%d-%H%M%S.%f}"[:-3]
        manifest.name = latest[0] if latest and latest[0].endswith(manifest.id) else f"{stamp}-{manifest.id}"
    files.write(f"studies/{manifest.study.name}/{manifest.name}.json", manifest.model_dump_json().encode())


def stored_studies(files: Files) -> list[str]:
    if not (known := [name for name in files.folders("studies") if sweep_names(files, name)]):
        raise SkeloptError(f"{files.name} holds no sweep. Run `skelopt sweep` first, or pass its --out.")
    return known


def study_name(files: Files, reference: str | Path | None) -> str:
    """From a study's name or file, or from nothing if the store has one study."""
    known = stored_studies(files)
    if reference is None and len(known) > 1:
        raise SkeloptError(f"Name a study. {files.name} holds: {', '.join(known)}.")
    name, path = str(reference or known[0]), Path(reference or "")
    if name not in known and path.suffix in (".yaml", ".yml"):
        name = (read_document(path).data.get("name") if path.is_file() else None) or path.stem
    if name not in known:
        raise SkeloptError(f"{files.name} holds no sweep of '{name}'. {suggest(name, known)}")
    return name


def load_manifest(files: Files, study: str | Path | None, sweep: str | None = None) -> Manifest:
    """The latest, or the one whose name contains `sweep`."""
    name = study_name(files, study)
    names = sweep_names(files, name)
    matching = [one for one in names if sweep in one] if sweep else names
    if not matching or (sweep and len({one.rpartition("-")[2] for one in matching}) > 1):
        raise SkeloptError(f"'{sweep}' must name one sweep of {name}. Its sweeps are: {', '.join(names)}.")
    path = f"studies/{name}/{matching[-1]}.json"
    try:
        content = json.loads(files.read(path) or b"")
        check_version(content["format"], f"{files.name}/{path}")
        return Manifest.model_validate(content)
    except (ValidationError, ValueError, KeyError, TypeError):
        raise StoreError(f"{files.name}/{path} is damaged. Run its sweep again; no trial is lost.") from None
