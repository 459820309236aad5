from functools import cache

from skeletal.data.folds import make_folds
from skeletal.data.synthetic import generate
from skeletal.data.windows import make_windows
from skeletal.settings import TEST_SETS, Settings
from skeletal.training.pack import Pack
from skeletal.training.trial import Failed, Finished, Trial

DATASET = generate()
WINDOWS = make_windows(DATASET, 20)
SMALL = {
    "conv1d": {"model.width": 8},
    "lstm": {"model.width": 12},
    "transformer": {"model.width": 32, "model.layers": 2, "model.heads": 2},
}


@cache
def folds():
    return make_folds(DATASET, WINDOWS, "subject", 5, 0)


def trial(name="a", model="conv1d", fold=0, seed=0, **values):
    defaults = {"model": model, "steps": 12, "batch_size": 6, "precision": "fp32", **SMALL.get(model, {})}
    return Trial(name, Settings.from_flat(defaults | values).effective(), folds()[fold], seed, TEST_SETS)


def finish(pack, trials):
    events = list(pack.train(trials))
    assert not [event.traceback for event in events if isinstance(event, Failed)]
    return {event.trial_id: event for event in events if isinstance(event, Finished)}


def train(trials, device, tactics):
    return finish(Pack(trials[0], WINDOWS, device, tactics), trials)
