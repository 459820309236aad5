import math

import pytest

from search_spaces.bundled import bundled_studies
from search_spaces.language.merging import parse_overrides
from search_spaces.language.schema import study_schema
from search_spaces.resolving import resolve
from search_spaces.trials.grid import cells
from skeletal.errors import SkeloptError
from tests.published_files import write_utkinect


@pytest.fixture
def study(tmp_path):
    def load(text, *sets, **options):
        (tmp_path / "mine.yaml").write_text(text)
        options.setdefault("datasets", ["synthetic"])
        return resolve(tmp_path / "mine.yaml", overrides=parse_overrides(sets), **options).study

    return load


def column(study, *names):
    return [tuple(cell.get(name) for name in names) for cell in cells(study)]


def test_one_budget_may_be_unset_beside_the_other(study):
    for sets in (("epochs=none", "steps=9"), ("steps=9", "epochs=none")):
        assert column(study("settings: {epochs: 3}", *sets), "epochs", "steps") == [(None, 9)]
    with pytest.raises(SkeloptError, match="not both"):
        study("settings: {epochs: 3}", "epochs=4", "steps=9")


def test_values_get_their_types_from_the_setting(study):
    found = study("settings: {lr: 1e-3, steps: 1e4, condition: t2, model: LSTM}\ngrid: {ratio: [0, 2.0, 2, inf, .inf]}")
    assert found.settings == {"lr": 0.001, "steps": 10000, "condition": "T2", "model": "lstm", "dataset": "synthetic"}
    assert (found.name, found.grid) == ("mine", {"ratio": [0, 2, math.inf]})


TOGETHER = """
grid: {condition: [T0, T2]}
together:
  - [{model: conv1d, lr: 0.1}, {model: lstm, lr: 0.2}]
exclude: [{model: lstm, condition: T0}]
include: [{model: transformer}]
"""


def test_together_exclude_and_include(study):
    assert column(study(TOGETHER), "condition", "model", "lr") == [
        ("T0", "conv1d", 0.1), ("T2", "conv1d", 0.1), ("T2", "lstm", 0.2),
        ("T0", "transformer", None), ("T2", "transformer", None)
    ]  # fmt: skip


def test_set_selects_from_a_group_or_replaces(study):
    assert column(study(TOGETHER, "model=lstm"), "condition", "model", "lr") == [("T2", "lstm", 0.2)]
    assert {lr for (lr,) in column(study(TOGETHER, "lr=0.5"), "lr")} == {0.5}


def test_per_dataset_settings_yield_to_set(study):
    text = "settings: {window: 30}\nper_dataset: {utkinect: {window: 70}}"
    both = {"datasets": ["utkinect", "synthetic"]}
    assert column(study(text, **both), "window") == [(70,), (30,)]
    assert column(study(text, "window=9", **both), "window") == [(9,), (9,)]


def test_extends_and_profiles(study):
    text = "extends: ratio-study\nsettings: {ratio: 7, steps: 50}\ngrid: {model: [conv1d, lstm]}"
    found = study(text)
    assert column(found, "model", "ratio", "steps", "epochs", "split") == [
        (m, 7, 50, None, "clip") for m in ("conv1d", "lstm")
    ]
    assert study(text, profile="demo").settings["folds"] == 6
    assert "steps" not in study(text, "epochs=3").settings


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("settings:\n  model: lstm\n  epocs: 3", "line 3: unknown setting 'epocs'. Did you mean 'epochs'"),
        (
            "grid:\n  model:\n    - lstm\n    - transfomer",
            "line 4: unknown model 'transfomer'. Did you mean 'transformer'",
        ),
        ("name: x\ngird: {}", "line 2: unknown key 'gird'. Did you mean 'grid'"),
        ("search:\n  candidats: 3", "line 2: unknown key 'candidats'. Did you mean 'candidates'"),
        ("profiles:\n  big:\n    setings: {}", "line 3: unknown key 'setings'. Did you mean 'settings'"),
        ("settings: {model.widht: 3}", "Did you mean 'model.width'"),
        ("settings: {lr: -1}", "lr cannot be '-1': it should be greater than 0"),
        ("settings: {lr: nan}", "lr cannot be 'nan'"),
        ("settings: {batch_size: 2.5}", "batch_size cannot be '2.5'"),
        ("settings: {lr: [1, 2]}", "under `grid`"),
        ("settings: {epochs: 3, steps: 9}", "not both"),
        ("settings: {lr: 1}\ngrid: {lr: [1, 2]}", "line 2: lr is already set under `settings`"),
        ("settings:\n  lr: 1\n  lr: 2", "line 3: 'lr' is given twice"),
        ("test_sets: [rotatd]", "Did you mean 'rotated'"),
        ("search: {space: {lr: {low: 1, high: 0.1}}}", "low must be less than high"),
        ("search: {space: {split: [clip, subject]}}", "cannot pick split"),
        ("extends: mine.yaml", "in a circle"),
        ("name: ../up", "name"),
        ("grid: [", "not valid YAML"),
        ("", "empty"),
        ("a: &a [*a]", "levels"),
        ("settings: {lr: !!python/object/apply:os.getcwd []}", "takes one value"),
    ],
)
def test_a_mistake_is_named_with_its_place(study, text, message):
    with pytest.raises(SkeloptError, match=f"mine.yaml.*{message}"):
        study(text)


def test_a_grid_of_a_billion_is_refused_with_its_size(study, monkeypatch):
    values = list(range(1, 1001))
    found = study(f"grid: {{epochs: {values}, batch_size: {values}, lr: {values}}}")
    monkeypatch.setattr("search_spaces.trials.grid.product", None)  # refused before any cell is made
    with pytest.raises(SkeloptError, match="1,000,000,000 arms"):
        next(cells(found))


def test_synthetic_data_never_stands_in(study, tmp_path):
    assert resolve("ratio-study").study.values_of("dataset") == ["synthetic"]
    with pytest.raises(SkeloptError, match="Download utkinect from https"):
        study("settings: {dataset: utkinect}", datasets=[])
    with pytest.raises(SkeloptError, match="No dataset of ratio-study"):
        resolve("ratio-study", data=tmp_path)
    write_utkinect(tmp_path)
    found, notes = resolve("ratio-study", data=tmp_path)
    assert set(column(found, "dataset", "epochs")) == {("utkinect", 100)}
    assert [note.split()[0] for note in notes][:2] == ["msr-action3d", "florence3d"]


def test_the_schema_takes_the_bundled_studies_and_refuses_a_typo():
    import jsonschema
    import yaml

    validator = jsonschema.Draft202012Validator(study_schema())
    for path in bundled_studies().values():
        validator.validate(yaml.safe_load(path.read_text()))
    assert not validator.is_valid({"settings": {"epocs": 3}})
    assert not validator.is_valid({"grid": {"condition": ["T9"]}})
