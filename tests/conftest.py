import os
from pathlib import Path

import pytest
import torch
from hypothesis import settings

if not torch.cuda.is_available():
    os.environ["TRITON_INTERPRET"] = "1"
torch.set_num_threads(1)
settings.register_profile("seeded", derandomize=True, max_examples=25, deadline=None, database=None)
settings.load_profile("seeded")

REAL_DATA = os.environ.get("SKELOPT_DATA")
for name in ("SKELOPT_DATA", "SKELOPT_OUT", "MLFLOW_TRACKING_URI", "RAY_ADDRESS"):
    os.environ.pop(name, None)
os.environ["SKELOPT_ALWAYS_RAY"] = "1"  # most sweeps here are too small for it


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    os.environ["SKELOPT_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def real_data():
    if not REAL_DATA:
        pytest.skip("set SKELOPT_DATA to a folder of the real datasets")
    return Path(REAL_DATA)


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.cuda)])
def device(request):
    return torch.device(request.param)


def pytest_addoption(parser):
    parser.addoption("--record", action="store_true", help="write the numbers and the manual page of new parts")
    parser.addoption("--simulated-gpu", action="store_true", help="run the tests for a GPU on a stand-in")


def pytest_xdist_auto_num_workers(config):
    """The slow tests and those on a GPU want the machine to themselves, and `--record` has one writer."""
    alone = config.getoption("markexpr") != "not slow" or config.getoption("--record") or torch.cuda.is_available()
    return 0 if alone else min(os.cpu_count() or 1, 4)


@pytest.fixture
def gpu():
    """The simulated one, whether or not there is a real one."""
    from tests.simulated_gpu.runtime import simulated_gpu

    with simulated_gpu() as runtime:
        yield runtime


@pytest.fixture(autouse=True)
def cuda_or_skip(request):
    if request.node.get_closest_marker("cuda") and not torch.cuda.is_available():
        if not request.config.getoption("--simulated-gpu"):
            pytest.skip("needs a CUDA GPU")
        request.getfixturevalue("gpu")
