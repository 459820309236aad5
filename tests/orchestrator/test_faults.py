"""Workers that die or hang, and signals and pipes, with the real command on a real Ray."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

import psutil
import pyarrow.dataset
import pytest

from orchestrator.execution.autopsy import loss_from
from orchestrator.execution.channel import Exit
from orchestrator.store import files, heartbeat
from orchestrator.store.files import Files, StoreError
from tests.orchestrator.helpers import ENVIRONMENT, TINY, invented, run_study, skelopt, start, stored, wait_until

FAULTY = """
import ctypes, os, signal, sys, time
from torch import nn

def stuck():
    time.sleep(1e6)

def stop():
    raise KeyboardInterrupt("by the model")

FAULTS = {
    1: lambda: sys.exit("bad config"),
    2: lambda: ctypes.string_at(0),
    3: stuck,
    4: lambda: os.kill(os.getpid(), signal.SIGKILL),
    5: lambda: os._exit(7),
    6: stop,
}

class Net(nn.Module):
    def __init__(self, joints, classes, fault=0):
        super().__init__()
        self.head, self.fault = nn.Linear(3 * joints, classes), fault

    def forward(self, windows):
        print("prints do no harm")
        if self.fault and "SKELOPT_STARTED_BY" in os.environ:  # not when the driver tries it
            FAULTS[self.fault]()
        return self.head(windows.flatten(2).mean(1))
"""


def test_each_way_to_end_a_worker_is_named_and_fails_only_its_arm(tmp_path):
    (tmp_path / "own.py").write_text(FAULTY)
    (tmp_path / "faults.yaml").write_text(
        "settings: {dataset: synthetic, model: own.py:Net, folds: 2, epochs: 1}\n"
        "grid: {model.fault: [0, 1, 2, 3, 4, 5, 6]}"
    )
    said = skelopt("sweep", "faults.yaml", "--no-mlflow", "--hang-minutes=0.05", cwd=tmp_path, code=1).stderr
    assert "2 done, 0 reused, 12 failed" in said
    failures = pyarrow.dataset.dataset(tmp_path / "skelopt-results/failures").to_table().to_pylist()

    def assert_named(fault, cause, traceback=""):
        rows = [row for row in failures if f'"model.fault": {fault}' in row["config"]]
        assert len(rows) == 2
        assert all(cause in row["cause"] and traceback in row["traceback"] for row in rows), rows

    assert_named(1, "bad config")
    assert_named(2, "crashed with SIGSEGV (Segmentation fault) in <lambda> (own.py, line 13)", "in forward")
    assert_named(3, "made no progress for 3 s in stuck (own.py, line 6)", "in forward")
    assert_named(4, "killed (SIGKILL)")
    assert_named(5, "exited with code 7")
    assert_named(6, "KeyboardInterrupt: by the model", "in stop")
    assert len([row for row in failures if "memory" in row["cause"]]) == 2


WATCHED = """
import re, subprocess, sys, time
from orchestrator.execution.watchdog import Watchdog

__name__ = "skeletal.played"
user = {"__name__": "__main__", "time": time, "re": re}
exec('''
def forward(): time.sleep(0.05)
def spins():
    while True: pass
def keeps_calling():
    while True: forward()
def holds_the_gil(): re.match("(a+)+$", "a" * 99 + "b")
def scores_at_length():
    for _ in range(40): forward()
''', user)

def scoring():
    for _ in range(40): user["forward"]()

def compiling():
    subprocess.run([sys.executable, "-c", "import time\\nt = time.time()\\nwhile time.time() < t + 2: pass"])

def deadlocked():
    time.sleep(1e6)

def events():
    yield (globals() | user)[sys.argv[1]]()
    yield

for _ in Watchdog(1).over(events()):
    time.sleep(0.7)  # as when the driver is slow to read
"""


def test_a_crash_while_a_hangs_stack_is_printed_is_still_a_hang():
    cut_short = "Timeout (0:10:00)!\nThread 0x01 (most recent call first):\n  File "
    assert loss_from(Exit(-signal.SIGSEGV, cut_short)).cause.startswith("made no progress for 10 min")


def test_a_hang_is_told_from_long_work():
    hangs, works = (
        ["spins", "keeps_calling", "holds_the_gil", "deadlocked"],
        ["scoring", "compiling", "scores_at_length"],
    )
    for names in (hangs, works):
        runs = [
            subprocess.Popen(
                [sys.executable, "-c", WATCHED, name], env=os.environ | ENVIRONMENT, stderr=subprocess.PIPE
            )
            for name in names
        ]
        for name, run in zip(names, runs, strict=True):
            said = run.communicate(timeout=60)[1].decode()
            assert (run.returncode, f"in {name}\n" in said) == ((1, True) if name in hangs else (0, False)), said


@pytest.mark.slow
def test_a_sweep_outlives_its_raylet_and_the_reader_of_its_output(tmp_path):
    (tmp_path / "tiny.yaml").write_text(TINY)
    sets = "--set=steps=1500", "--set=seeds=4", "--no-mlflow"
    driver = start("sweep", "tiny.yaml", *sets, cwd=tmp_path, env={"CXX": "none"}, stderr=subprocess.STDOUT)
    wait_until(lambda: stored(tmp_path / "skelopt-results"))
    for process in psutil.Process(driver.pid).children(recursive=True):
        with suppress(psutil.NoSuchProcess):
            if process.name() == "raylet":
                process.send_signal(signal.SIGKILL)
    lines = []
    while "Ray has stopped, and starts again.\n" not in lines:
        lines.append(driver.stdout.readline())
        assert lines[-1] and "Traceback" not in lines[-1], "".join(lines)
    driver.stdout.close()
    assert driver.wait(120) == 0
    assert len(stored(tmp_path / "skelopt-results")) == 48


def test_a_heartbeat_that_cannot_be_written_ends_nothing(tmp_path, monkeypatch):
    def write(path, content, real=files.write_atomically):
        if path.suffix == ".running":
            raise OSError("503 Slow Down")
        real(path, content)

    monkeypatch.setattr(files, "write_atomically", write)
    monkeypatch.setattr(heartbeat, "BEAT_SECONDS", 0)
    assert run_study(tmp_path, TINY, invented(lambda trial, name: 0.5)).complete


def test_a_store_that_has_worked_is_tried_again_before_a_sweep_gives_up(tmp_path, monkeypatch):
    store, outages = Files(tmp_path), [OSError("503 Slow Down")] * 5

    def write(path, content, real=files.write_atomically):
        if outages:
            raise outages.pop()
        real(path, content)

    monkeypatch.setattr(files, "write_atomically", write)
    store.pauses = (0, 0)
    with pytest.raises(StoreError, match="503 Slow Down"):
        store.write("a", b"1")
    store.write("a", b"1")
    assert store.read("a") == b"1"


@pytest.mark.parametrize("name", ["a?b", "c%20d", "e f#g", "{}"])
def test_a_store_lies_under_the_very_name_given(tmp_path, name):
    Files(tmp_path / name).write("results/one", b"1")
    assert [path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("one")] == [f"{name}/results/one"]
    for address in (str(tmp_path / name), (tmp_path / name).as_uri()):
        assert (Files(address).sizes("results"), Files(address).read("results/one")) == ({"one": 1}, b"1")


def test_an_interrupt_inside_an_exec_leaves_the_exit_code_alone(tmp_path):
    (tmp_path / "stopped.py").write_text(
        "from orchestrator.environment import ending_as_interrupt\n"
        "try:\n"
        "    with ending_as_interrupt():\n"
        "        exec('import signal; signal.raise_signal(signal.SIGTERM)')\n"
        "except KeyboardInterrupt:\n"
        "    raise SystemExit(130)\n"
    )
    ended = subprocess.run([sys.executable, "-m", "stopped"], cwd=tmp_path, env=os.environ | ENVIRONMENT)
    assert ended.returncode == 130


@pytest.mark.parametrize("how", ["SIGINT", "SIGTERM"])
def test_an_interrupt_lets_an_import_end(tmp_path, how):
    (tmp_path / "native.py").write_text(f"import signal\nsignal.raise_signal(signal.{how})\nprint('whole')")
    (tmp_path / "stopped.py").write_text(
        "import signal, time\n"
        "from orchestrator.environment import ending_as_interrupt\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "try:\n"
        "    with ending_as_interrupt():\n"
        "        import native\n"
        "        for _ in range(600): time.sleep(0.1)\n"
        "except KeyboardInterrupt:\n"
        "    raise SystemExit(130)\n"
    )
    ended = subprocess.run(
        [sys.executable, "stopped.py"], cwd=tmp_path, env=os.environ | ENVIRONMENT, capture_output=True
    )
    assert (ended.returncode, ended.stdout) == (130, b"whole\n")
