import math
import shutil
from dataclasses import replace

import numpy as np
import pytest

from search_spaces.resolving import resolve
from search_spaces.trials.catalog import Catalog
from skeletal.training.runner import Runner
from skeletal.training.trial import Advanced
from skeletal.transforms.windows import CPU
from tests.orchestrator.helpers import invented, run_study, skelopt, stored
from tests.orchestrator.inventing import failing

SEARCH = """
settings: {dataset: synthetic, model: conv1d, model.width: 8, folds: 3, steps: 25, precision: fp32}
search:
  space: {lr: {low: 1e-4, high: 1, log: true}, schedule: [constant, cosine]}
  candidates: 6
  generation: 3
  inner_folds: 2
  earliest_stop: 1
"""
PEAKED = invented(lambda trial, name: 1 - abs(math.log10(trial.settings["lr"]) + 2) / 4)


def candidates(results):
    return [
        [(one.values, one.score, one.state) for one in search.candidates] for search in results.arms[0].record.searches
    ]


def test_changing_an_outer_folds_labels_leaves_its_pick_unchanged(tmp_path, monkeypatch):
    honest, catalog = run_study(tmp_path, SEARCH), Catalog(None)
    settings = catalog.settings({"dataset": "synthetic", "folds": 3})
    dataset, held_out = catalog.dataset("synthetic"), set(catalog.folds(settings)[1].test)
    labels = np.random.default_rng(0).choice(dataset.classes, len(dataset.clips))
    clips = [replace(clip, label=labels[k]) if k in held_out else clip for k, clip in enumerate(dataset.clips)]
    monkeypatch.setattr("skeletal.data.synthetic.generate", lambda: replace(dataset, clips=clips))
    spoilt = run_study(tmp_path, SEARCH)
    assert not spoilt.tally.reused
    assert [a == b for a, b in zip(candidates(honest), candidates(spoilt), strict=True)] == [False, True, False, False]
    assert honest.arms[0].record.searches[1].pick == spoilt.arms[0].record.searches[1].pick


def test_a_search_finds_the_peak_prunes_resumes_and_extends(tmp_path):
    short = run_study(tmp_path, SEARCH, PEAKED, overrides={"search.candidates": 9})
    assert run_study(tmp_path, SEARCH, PEAKED, overrides={"search.candidates": 9}).tally.done == 0
    long = run_study(tmp_path, SEARCH, PEAKED, overrides={"search.candidates": 24})
    assert [history[:9] for history in candidates(long)] == candidates(short)
    assert long.tally.reused >= short.tally.done - 3
    assert all(3e-3 < search.pick["lr"] < 3e-2 for search in long.arms[0].record.searches)
    assert any(state == "pruned" for history in candidates(long) for *_, state in history)
    assert {row["test_set"] for row in stored(tmp_path / "out")} == {"original", "validation/original"}


def test_picks_do_not_depend_on_the_order_in_which_trials_end(tmp_path):
    (other := tmp_path / "other").mkdir()
    backwards = run_study(other, SEARCH, lambda job, windows: reversed(list(PEAKED(job, windows))))
    assert candidates(backwards) == candidates(run_study(tmp_path, SEARCH, PEAKED))


def test_a_search_inside_a_grid_ships_a_study(tmp_path):
    results = run_study(tmp_path, SEARCH, PEAKED, overrides={"model": ["conv1d", "lstm"], "search.sampler": "random"})
    (path,) = results.outputs
    tuned = resolve(path).study
    assert (tuned.search, tuned.values_of("model"), tuned.values_of("steps")) == (None, ["conv1d", "lstm"], [25])
    assert set(tuned.values_of("lr")) == {arm.record.searches[-1].pick["lr"] for arm in results.arms}


def test_candidates_that_make_no_model_are_skipped(tmp_path):
    text = SEARCH.replace("schedule: [constant, cosine]", "model.layers: [1, 9]")
    results = run_study(tmp_path, text, PEAKED)
    assert results.complete
    assert {
        values["model.layers"] for history in candidates(results) for values, _, state in history if state == "invalid"
    } == {9}


def test_the_command_searches_through_ray_as_this_process_does(tmp_path):
    expected = run_study(tmp_path, SEARCH).table("table")
    assert skelopt("sweep", "tiny.yaml", cwd=tmp_path).stdout.strip().endswith(expected.strip())
    assert "0 done" in skelopt("sweep", "tiny.yaml", cwd=tmp_path).stderr
    page = skelopt("report", cwd=tmp_path).stdout.strip()
    assert {"search-history.pdf", "search-importances.png", "tuned.yaml"} < {
        p.name for p in (tmp_path / page).parent.iterdir()
    }


HALVING = {"search.candidates": 9, "search.generation": 9, "search.sampler": "random", "steps": 27, "folds": 2}


def counting(taken):
    """Real training, which notes the steps that it takes."""
    runner = Runner(CPU)

    def run(job, windows):
        for event in runner.run(job, windows):
            taken.append(event.steps * len(event.trial_ids) if isinstance(event, Advanced) else 0)
            yield event

    return run


@pytest.mark.parametrize("more", [{}, {"validation": 0.3, "patience": 1, "batch_size": 8}], ids=["whole", "patience"])
def test_survivors_go_on_from_their_weights_to_the_result_of_an_unpruned_search(tmp_path, more):
    (other := tmp_path / "other").mkdir()
    halved = run_study(tmp_path, SEARCH, counting(taken := []), overrides=HALVING | more)
    unpruned = run_study(other, SEARCH, overrides=HALVING | more | {"search.prune": False})
    for ours, theirs in zip(candidates(halved), candidates(unpruned), strict=True):
        (survivor,) = (one for one in ours if one[2] == "complete")
        assert survivor in theirs
    most = 3 * 2 * (9 * 3 + 3 * 6 + 1 * 18) + 2 * 27  # searches x inner folds x stops, and the picks
    assert sum(taken) <= most if more else sum(taken) == most
    assert not list((tmp_path / "out").glob("checkpoints/*"))


def test_halving_replays_from_the_store_when_its_checkpoints_are_gone(tmp_path):
    (other := tmp_path / "other").mkdir()
    train = Runner(CPU).run

    def until_the_second_stop(job, windows):
        if job.trials[0].steps > 3:
            raise KeyboardInterrupt
        return train(job, windows)

    with pytest.raises(KeyboardInterrupt):
        run_study(tmp_path, SEARCH, until_the_second_stop, overrides=HALVING)
    assert len(list((tmp_path / "out").glob("checkpoints/*"))) == 3 * 2 * 3  # only the survivors'
    shutil.rmtree(tmp_path / "out" / "checkpoints")
    resumed = run_study(tmp_path, SEARCH, overrides=HALVING)
    assert resumed.tally.reused == 3 * 2 * 9
    assert candidates(resumed) == candidates(run_study(other, SEARCH, overrides=HALVING))


@pytest.mark.parametrize(("steps", "stops"), [(449, set()), (450, {150}), (1350, {150, 450})])
def test_no_candidate_is_judged_by_its_first_few_steps(tmp_path, steps, stops):
    met = set()
    noting = invented(lambda trial, name: met.add(trial.steps) or trial.settings["lr"])
    run_study(tmp_path, SEARCH.replace("  earliest_stop: 1\n", ""), noting, overrides=HALVING | {"steps": steps})
    assert met == stops | {steps}


def test_a_pruned_candidate_is_picked_when_the_survivor_fails(tmp_path):
    late = failing(PEAKED, lambda trial: trial.fold.inner and not trial.stop)
    results = run_study(tmp_path, SEARCH, late, overrides=HALVING)
    assert all(search.pick for search in results.arms[0].record.searches)
