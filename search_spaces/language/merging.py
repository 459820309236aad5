"""Laying one study over another: `extends`, profiles and `--set`. A setting's latest mention replaces the earlier."""

from collections.abc import Mapping, Sequence
from typing import Any

from search_spaces.language.ablation import plain_removal
from search_spaces.language.document import Document
from search_spaces.language.model import Patch, Search, Study, Sufficient
from search_spaces.language.values import NOTHING, check_test_set, check_value
from skeletal.errors import SkeloptError

BUDGETS = {"epochs": "steps", "steps": "epochs"}  # setting one unsets the other
SECTIONS: dict[str, type[Search | Sufficient]] = {"search": Search, "sufficient": Sufficient}


def _without(values: dict[str, Any], name: str) -> dict[str, Any]:
    return {key: value for key, value in values.items() if key != name}


def _forget(study: Study, name: str) -> None:
    study.settings, study.grid = _without(study.settings, name), _without(study.grid, name)
    groups = ([_without(step, name) for step in group] for group in study.together)
    study.together = [group for group in groups if any(group)]
    study.per_dataset = {dataset: _without(values, name) for dataset, values in study.per_dataset.items()}
    if study.search:
        study.search.space = _without(study.search.space, name)


def _assign(study: Study, name: str, values: Sequence[Any], as_axis: bool) -> None:
    """Values that a `together` group or an `include` entry already has select its steps; others replace them."""
    study.include = [entry for entry in study.include if name not in entry or entry[name] in values]
    for index, group in enumerate(study.together):
        if set(values) <= {step[name] for step in group if name in step}:
            study.together[index] = [step for step in group if name in step and step[name] in values]
            return
    order = list(study.grid)
    _forget(study, name)
    if name in BUDGETS and any(values):
        _forget(study, BUDGETS[name])
    if as_axis or name in order:
        grid = study.grid | {name: list(values)}
        study.grid = {axis: grid[axis] for axis in dict.fromkeys([*order, name]) if axis in grid}
    else:
        study.settings = study.settings | {name: values[0]}


def merge(base: Study, patch: Patch) -> Study:
    study, given = base.model_copy(deep=True), patch.model_fields_set
    for key in given - {"settings", "grid", "per_dataset", "search", "profiles", "together", "include"}:
        setattr(study, key, getattr(patch, key))
    if "together" in given:
        study.together = []
    if "search" in given:
        changes = patch.search.model_dump(exclude_unset=True) if patch.search else {}
        study.search = patch.search and (study.search or Search()).model_copy(update=changes)
        space = changes.get("space", {})
        for name in space:
            _forget(study, name)
        if study.search and space:
            study.search.space = space
    for name, value in patch.settings.items():
        _assign(study, name, [value], as_axis=False)
    for name, values in patch.grid.items():
        _assign(study, name, values, as_axis=True)
    for name in {name for group in patch.together for step in group for name in step}:
        _forget(study, name)
    study.together += [list(group) for group in patch.together]
    if "include" in given:
        study.include = list(patch.include)
    for dataset, entry in patch.per_dataset.items():
        study.per_dataset = study.per_dataset | {dataset: study.per_dataset.get(dataset, {}) | entry}
    if isinstance(patch, Study):
        study.profiles = study.profiles | patch.profiles
    return study


def parse_overrides(assignments: Sequence[str]) -> dict[str, list[str]]:
    """`key=a,b` as given to `--set`."""
    overrides = {}
    for assignment in assignments:
        name, equals, values = assignment.partition("=")
        if not equals:
            raise SkeloptError(f"--set {assignment}: expected key=value, such as epochs=30 or ratio=0,7.")
        if name.strip() in overrides:
            raise SkeloptError(f"--set names {name} twice. For several values write {name}=a,b.")
        overrides[name.strip()] = [value.strip() for value in values.strip("[] ").split(",")]
    return overrides


def _is_nothing(values: list[Any]) -> bool:
    return all(str(value).lower() in NOTHING for value in values)


def override(base: Study, overrides: Mapping[str, Any]) -> Study:
    study = base.model_copy(deep=True)
    budgets = set[str]()
    for name, given in overrides.items():
        values: list[Any] = list(given) if isinstance(given, list | tuple | range) else [given]
        document = Document(f"--set {name}={','.join(map(str, values))}")
        section, _, key = name.partition(".")
        if section in SECTIONS and key and len(values) == 1:
            current = getattr(study, section)
            changed = (current.model_dump() if current else {}) | {key: values[0]}
            setattr(study, section, document.validate(SECTIONS[section], changed))
            continue
        if name == "fuse":
            study.fuse = document.validate(Patch, {name: None if _is_nothing(values) else values}).fuse
            continue
        with document.at():
            if not values:
                raise SkeloptError(f"{name} needs a value.")
            if name == "test_sets":
                study.test_sets = list(dict.fromkeys(map(check_test_set, values)))
            elif name == "ablate":
                parts = [] if _is_nothing(values) else values
                study.ablate = {part: study.ablate.get(part) or plain_removal(part) for part in map(str, parts)}
            else:
                checked = list(dict.fromkeys(check_value(name, value) for value in values))
                _assign(study, name, checked, as_axis=len(checked) > 1)
                budgets |= {name} & BUDGETS.keys() if any(checked) else set()
    if len(budgets) > 1:
        raise SkeloptError("--set: give epochs or steps, not both.")
    if study.search and study.search.objective:
        study.search.objective = check_test_set(study.search.objective)
    return study
