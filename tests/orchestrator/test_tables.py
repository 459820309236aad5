"""Tables as papers print them, in each format."""

import csv
import io
import json
import re
import shutil
import subprocess

import pytest

from orchestrator import compare
from orchestrator.analysis.digits import large
from orchestrator.analysis.formats import Table, render
from skeletal.errors import SkeloptError
from tests.orchestrator.helpers import TINY, run_study, skelopt
from tests.orchestrator.inventing import answering, scoring

AWKWARD = ["a_b & 5% #1", r"\input{x} $^~", "[x]* <b>|", "λ ≥ 1", "=1+1"]
TABLE = Table(
    "R&D_1 100%",
    ["name_1", "x"],
    [[name, "1.0 ± 2.0†"] for name in AWKWARD],
    1,
    [{"name": n} for n in AWKWARD],
    AWKWARD,
    AWKWARD,
)
ABLATION = """
settings: {dataset: synthetic, model: conv1d, folds: 5, steps: 2, dropout: 0.1, label_smoothing: 0.1}
include: [{dropout: 0}, {label_smoothing: 0}]
table:
  names: {w/o smoothing: {label_smoothing: 0}, "w/o <dropout>, 5%": {dropout: 0}, Ours: {}}
  ticks: {dropout: {dropout: 0.1}, smoothing: {label_smoothing: 0.1}}
  baseline: Ours
  differences: true
  caption: What each part adds
  label: tab:parts
"""


def grid(text):
    return [re.split(r"\s*(?<!\\)\|\s*", line)[1:-1] for line in text.splitlines() if re.match(r"\| (?!--)", line)]


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    run = scoring(lambda trial, name: 0.5 + trial.settings.get("ratio", 0) / 10 + trial.fold.number / 100)
    return run_study(tmp_path_factory.mktemp("tiny"), TINY, run, overrides={"model": ["conv1d", "lstm"]})


@pytest.fixture(scope="module")
def ablation(tmp_path_factory):
    def accuracy(trial, name):
        own, fold = trial.settings, trial.fold.number
        return (
            0.7 + fold / 100 + own.get("dropout", 0) + own.get("label_smoothing", 0) * [0.2, -0.1, 0, 0.1, 0.05][fold]
        )

    return run_study(tmp_path_factory.mktemp("ablation"), ABLATION, scoring(accuracy))


def test_rows_and_columns_can_be_chosen_and_never_pool_arms(results):
    assert grid(results.table(rows=["test_set"], columns=["ratio"], spread="sd", bold=False))[:2] == [
        ["test_set", "model", "ratio=0", "ratio=2"],
        ["original", "conv1d", "51.0 ± 1.0", "71.0 ± 1.0"],
    ]
    with pytest.raises(SkeloptError, match="Did you mean 'ratio'"):
        results.table(columns=["ratoi"])
    with pytest.raises(SkeloptError, match=r"spread: .*'interval', 'sd' or 'none'"):
        results.table(spread="std")


def test_csv_and_json_hold_the_same_numbers(results):
    rows, lines = json.loads(results.table("json"))["rows"], list(csv.DictReader(io.StringIO(results.table("csv"))))
    assert (
        [row["mean"] for row in rows] == [float(line["mean"]) for line in lines] == results.summary()["mean"].tolist()
    )
    assert all(row["synthetic"] for row in rows)
    assert (
        " ".join(lines[0]) == "dataset ratio model test_set metric mean low high trials done diverged synthetic leaks"
    )


def test_an_ablation_has_named_rows_ticks_and_differences(ablation):
    assert grid(ablation.table(spread="none")) == [
        ["name", "dropout", "smoothing", "original", "Δ"],
        ["w/o smoothing", "✓", "", "82.0", "-0.5"],
        [r"w/o \<dropout\>, 5%", "", "✓", "72.5↓", "-10.0"],
        ["Ours", "✓", "✓", "**82.5**", ""],
    ]
    assert "dropout" not in grid(ablation.table(per_class=True))[0]
    assert "- Macro F1, %." in ablation.table(metric="macro_f1")
    assert compare(ablation, "w/o smoothing")[["name", "finding"]].to_numpy().tolist() == [
        ["w/o <dropout>, 5%", "worse"],
        ["Ours", "inconclusive"],
    ]
    assert ablation.table("table").startswith(
        "On original, Ours scores highest, at 82.5%; it is the baseline, and clea"
    )


def test_names_hide_no_arm_and_no_axis_that_they_leave_open(results):
    table = results.table(names={"Rotated": {"ratio": 2}, "Gone": {"ratio": 9}}, spread="none", marks=False)
    assert [row[:3] for row in grid(table)] == [
        ["name", "model", "original"],
        ["Rotated", "conv1d", "**71.0**"],
        ["Rotated", "lstm", "**71.0**"],
        ["ratio=0", "conv1d", "51.0"],
        ["ratio=0", "lstm", "51.0"],
    ]
    assert "No arm of this sweep has the settings of: Gone." in table


def test_a_slip_in_the_studys_table_is_said_and_costs_no_figure(results):
    table = results.restyled(baseline={"ratoi": 0}, ticks={"turned": {"ratio": 3}}).table()
    assert all(text in table for text in ("51.0", "Did you mean 'ratio'", "the settings of: turned."))
    with pytest.raises(SkeloptError, match="no arm has ratio=3"):
        results.table(baseline={"ratio": 3})


def test_only_arms_that_met_the_same_clips_compete_for_bold(tmp_path):
    def accuracy(trial, name):
        own = trial.settings
        return 0.5 + own.get("ratio", 0) / 20 * (1 + (name == "original")) + 0.2 * (own["split"] == "window")

    text, overrides = TINY + "table: {drop_from: original, spread: none, marks: false}", {"split": ["clip", "window"]}
    results = run_study(tmp_path, text, scoring(accuracy), overrides=overrides)
    assert [(row[2], row[-1]) for row in grid(results.table())[1:]] == [
        ("50.0", "**+0.0**"),
        ("70.0", "**+0.0**"),
        ("**70.0**", "+10.0"),
        ("**90.0**", "+10.0"),
    ]
    assert grid(results.table(columns=["ratio"]))[1] == ["clip", "original", "50.0", "**70.0**"]


def test_accuracy_per_class_pools_the_folds(tmp_path):
    def answers(trial, name):
        labels = [0, 0, 1] if trial.fold.number else [0, 1, 1, 1, 2]
        return labels, labels if trial.fold.number or trial.settings.get("ratio") else [0] * 5

    results = run_study(tmp_path, TINY, answering(answers), overrides={"test_sets": "original"})
    classes = results.manifest.datasets["synthetic"].classes
    assert [row[1:] for row in grid(results.table(per_class=True, spread="none", bold=False))] == [
        ["class", "ratio=0", "ratio=2"],
        [classes[0], "100.0", "100.0"],
        [classes[1], "40.0", "100.0"],
        [classes[2], "0.0", "100.0"],
    ]
    assert grid(results.table(per_class=True, columns=["class"]))[0] == ["ratio", "test_set", *classes[:3]]


def test_costs_are_the_models(results):
    header, *rows = grid(results.table(costs=True))
    assert header[2:4] == ["weights", "FLOPs"]
    assert [row[2:4] for row in rows] == [[large(arm.record.weights), large(arm.record.flops)] for arm in results.arms]


def test_large_numbers():
    assert [large(count) for count in (0, 950, 999_600, 1_456_000, 2.5e9)] == ["0", "950", "1M", "1.46M", "2.5G"]


def test_users_text_stays_text(ablation):
    assert render(TABLE, "csv").splitlines()[-1] == "'=1+1"
    assert r"\[x\]\* \<b\>\|" in render(TABLE, "markdown")
    assert "<b>" not in render(TABLE, "html")
    assert "w/o &lt;dropout&gt;, 5%</td>" in ablation._repr_html_()
    assert "<b>82.5 (" in ablation._repr_html_()
    with pytest.raises(SkeloptError, match="label"):
        ablation.table("latex", label=r"x}\input{y")


@pytest.mark.skipif(not (shutil.which("pdflatex") and shutil.which("pdftotext")), reason="needs pdflatex and pdftotext")
@pytest.mark.parametrize("packages", ["booktabs", "booktabs,graphicx,amssymb"])
def test_the_latex_compiles(tmp_path, results, ablation, packages):
    printed = skelopt("results", "--out", ablation.files.address, "--format", "latex", "--costs", cwd=tmp_path).stdout
    body = "\n".join([render(TABLE, "latex"), results.table("latex", columns=["model", "test_set"]), printed])
    (tmp_path / "t.tex").write_text(
        rf"\documentclass{{article}}\usepackage{{{packages}}}\begin{{document}}{body}\end{{document}}"
    )
    subprocess.run(["pdflatex", "-halt-on-error", "t.tex"], cwd=tmp_path, check=True, capture_output=True)
    text = subprocess.check_output(["pdftotext", "t.pdf", "-"], cwd=tmp_path, text=True)
    assert all(piece in text for piece in ("& 5% #1", "input{x}", "λ", "51.0", "3: What each part adds", "−10.0"))
    assert r"\newlabel{tab:parts}{{3}" in (tmp_path / "t.aux").read_text()
    assert ("Overfull" in (tmp_path / "t.log").read_text()) == ("graphicx" not in packages)


def test_an_axis_that_only_follows_a_placed_one_gets_no_column(tmp_path):
    group = "together: [[{model: conv1d, lr: 0.1}, {model: lstm, lr: 0.2}, {model: tcn, lr: 0.2}]]"
    results = run_study(tmp_path, f"settings: {{dataset: synthetic, folds: 2}}\n{group}", scoring(lambda *_: 0.5))
    headers = [grid(results.table(rows=rows))[0][:-1] for rows in (None, ["model"], ["lr"])]
    assert headers == [["model", "lr"], ["model"], ["lr", "model"]]
    text = f"settings: {{dataset: synthetic, folds: 2}}\n{group}\ninclude: [{{model: conv1d}}]"
    header, *rows = grid(run_study(tmp_path, text, scoring(lambda *_: 0.5)).table(rows=["model"]))
    assert (header[:-1], len(rows)) == (["model", "lr"], 4)


def test_the_finding_calls_an_arm_as_the_table_does(tmp_path):
    group = "together: [[{model: conv1d, lr: 0.1}, {model: lstm, lr: 0.2}]]\ntable: {rows: [model]}"
    by_rate = scoring(lambda trial, *_: trial.settings["lr"])
    results = run_study(tmp_path, f"settings: {{dataset: synthetic, folds: 2}}\n{group}", by_rate)
    assert "model=lstm scores highest" in str(results)
