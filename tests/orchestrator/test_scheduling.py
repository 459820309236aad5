import pytest
from hypothesis import given
from hypothesis import strategies as st

from orchestrator import plan, sweep
from orchestrator.analysis.status import status
from orchestrator.execution.backlog import Backlog, Capacity, divide
from orchestrator.execution.executor import ALWAYS_RAY
from orchestrator.execution.in_process import InProcess
from orchestrator.execution.on_ray import OnRay
from skeletal.training.trial import Failed
from tests.orchestrator.helpers import TINY, invented, run_study
from tests.skeletal.helpers import trial

FINE = invented(lambda trial, name: 0.5)
OWN_NETWORK = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, frames, joints, classes):
        super().__init__(nn.Flatten(), nn.Linear(frames * joints * 3, classes))
"""


def cut_all(trials, capacity):
    backlog, packs = Backlog(lambda trial: 2e8), []
    backlog.add(trials)
    while backlog:
        packs.append(backlog.cut(capacity, min(len(packs), capacity.workers - 1)).trials)
    return packs


@given(st.lists(st.tuples(st.sampled_from(["conv1d", "lstm"]), st.integers(1, 10**5)), max_size=60), st.integers(0, 8))
def test_each_trial_lands_in_one_pack_of_one_signature(sizes, gpus):
    trials = [trial(str(k), model, steps=steps) for k, (model, steps) in enumerate(sizes)]
    packs = cut_all(trials, divide(16, gpus, len(trials), 2))
    assert sorted(one.id for pack in packs for one in pack) == sorted(one.id for one in trials)
    assert all(len({one.settings.program for one in pack}) == 1 for pack in packs)


def test_every_gpu_gets_an_equal_share_and_long_trials_go_first():
    trials = [trial(str(k), steps=1000 * (k % 9 + 1)) for k in range(90)]
    assert len(cut_all(trials, divide(16, 1, 90, 1))) == 1
    loads = [sum(one.steps for one in pack) for pack in cut_all(trials, divide(16, 4, 90, 1))]
    assert len(loads) == 4
    assert max(loads) < 1.15 * min(loads)
    assert cut_all(trials, Capacity(2, 1))[0][0].steps == 9000


def test_few_trials_still_use_all_cores():
    assert divide(8, 0, 2, 1) == Capacity(2, 4)
    assert divide(8, 0, 90, 1) == Capacity(8, 1)


def failing(when):
    def run(job, windows):
        for one, event in zip(job.trials, FINE(job, windows), strict=True):
            yield Failed(one.id, "ValueError: boom", "Traceback: here") if when(one) else event

    return run


def test_an_arm_with_a_failed_trial_has_no_mean_until_it_is_run_again(tmp_path):
    results = run_study(tmp_path, TINY, failing(lambda one: one.settings["ratio"] == 2 and one.fold.number == 1))
    assert not results.complete
    assert results.summary()["mean"].isna().tolist() == [False, False, True, True]
    assert "incomplete (2/3)" in results.table()
    assert "ratio=2: 1 failed with ValueError: boom\nTraceback: here" in status(results, tracebacks=True)
    results = run_study(tmp_path, TINY, FINE)
    assert (results.complete, results.tally.done) == (True, 1)
    assert "boom" not in status(results)


def test_a_bug_that_all_trials_share_stops_the_sweep_early(tmp_path):
    tried = []
    overrides = {"ratio": range(30), "epochs": 500}
    results = run_study(tmp_path, TINY, failing(lambda one: not tried.append(one)), overrides=overrides)
    assert results.tally.failed == 90
    assert len(tried) < 30


def test_trials_of_a_lost_worker_run_again_but_not_for_ever(tmp_path):
    def dies_after_one(job, windows):
        yield next(FINE(job, windows))

    assert run_study(tmp_path, TINY, dies_after_one).complete
    results = run_study(tmp_path, TINY, lambda job, windows: (), overrides={"lr": 0.5})
    assert "worker died, 4 times in a row" in status(results)


def test_plan_counts_and_writes_nothing(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    fresh = plan(tmp_path / "tiny.yaml", out=tmp_path / "out", gpus=0)
    assert (fresh.arms, fresh.trials, fresh.to_train, fresh.cost) == (2, 6, 6, None)
    assert "measurement" in fresh.basis
    assert not (tmp_path / "out").exists()
    run_study(tmp_path, TINY)
    wider = plan(tmp_path / "tiny.yaml", out=tmp_path / "out", overrides={"ratio": [0, 1, 2]}, gpus=0, price=3600)
    assert (wider.stored, wider.to_train, wider.basis) == (6, 3, "from past speeds")
    assert wider.seconds > 0
    assert wider.cost == pytest.approx(wider.seconds)


@pytest.mark.parametrize(
    ("sets", "gpus", "on_ray"),
    [
        ({}, 0, False),
        ({"epochs": 2000}, 0, True),
        ({"model": "net.py:Net"}, 0, True),
        ({}, 1, True),
    ],
)
def test_only_a_small_sweep_of_built_in_parts_on_cpus_does_without_ray(tmp_path, monkeypatch, sets, gpus, on_ray):
    monkeypatch.delenv(ALWAYS_RAY)
    monkeypatch.chdir(tmp_path)
    used = []
    monkeypatch.setattr(OnRay, "run", lambda self, *work: (used.append(self), InProcess(FINE).run(*work)))
    (tmp_path / "net.py").write_text(OWN_NETWORK)
    settings = {"dataset": "synthetic", "model": "conv1d", "folds": 3, "epochs": 1} | sets
    results = sweep({"name": "small", "settings": settings}, out=tmp_path / "out", gpus=gpus, mlflow=False, quiet=True)
    assert (results.tally.done, bool(used)) == (3, on_ray)
