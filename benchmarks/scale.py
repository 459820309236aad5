"""The driver at scale: `plan` and `results` on 100,000 stored trials, and a real sweep of many tiny ones.

    python -m benchmarks.scale [--stored 100000] [--trained 10000]

The stored trials have random scores. The sweep is interrupted once the store is whole, to time MLflow apart.
"""

import argparse
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import numpy as np
import psutil

from benchmarks.ntu_files import watched
from orchestrator.store.files import Files
from orchestrator.store.manifests import save_manifest
from orchestrator.sweeping.ledger import Ledger
from orchestrator.sweeping.prepare import Request, prepare
from skeletal.training.trial import Finished, Score

SKELOPT = [sys.executable, "-m", "orchestrator"]
STUDY = """
settings: {{dataset: synthetic, model: conv1d, model.width: 4, model.layers: 1, window: 24, steps: 5, seeds: 10}}
grid: {{lr: {rates}}}
test_sets: {test_sets}
"""


def write_study(path: Path, trials: int, test_sets: list[str]) -> str:
    path.write_text(STUDY.format(rates=[(k + 1) / 1e5 for k in range(trials // 100)], test_sets=test_sets))
    return str(path)


def time_reading(folder: Path, count: int) -> None:
    study = write_study(folder / "stored.yaml", count, ["original", "view-normalized", "rotated"])
    prepared, ledger, clips = prepare(Request(study)), Ledger(files := Files(folder / "stored")), np.arange(2)
    for number, (trial, accuracy) in enumerate(
        zip(prepared.trials, np.random.default_rng(0).random(count), strict=True)
    ):
        scores = [Score(name, accuracy, accuracy, accuracy, clips, clips, clips, clips) for name in trial.test_sets]
        ledger.record(
            trial, prepared.catalog.dataset("synthetic"), Finished(trial.id, scores, False, "cpu", "fp32", 0.1)
        )
        if number % 300 == 299:
            ledger.flush()
    ledger.flush()
    save_manifest(files, prepared.manifest)
    for command in ("plan", "results", "status", "compare"):
        print(
            f"{command}, {count:,} trials:",
            watched([*SKELOPT, command, study, "--out", files.name], dict(os.environ)),
            flush=True,
        )


def time_sweep(folder: Path, count: int) -> None:
    study, out, log = write_study(folder / "tiny.yaml", count, ["original"]), folder / "trained", folder / "log"
    started, peak, seconds = time.time(), 0, 0.0
    with log.open("w") as file:
        driver = psutil.Popen([*SKELOPT, "sweep", study, "--out", str(out)], stdout=subprocess.DEVNULL, stderr=file)
    while driver.poll() is None and "All results are in the store" not in log.read_text():
        with suppress(psutil.Error):
            peak, seconds = max(peak, driver.memory_info().rss), sum(driver.cpu_times()[:2])
        time.sleep(0.2)
    print(
        f"sweep, {count:,} trials: {time.time() - started:.0f} s; driver {peak / 1e9:.2f} GB and "
        f"{1000 * seconds / count:.1f} ms of CPU a trial; {len(list((out / 'results').iterdir()))} result files"
    )
    with suppress(psutil.Error):
        driver.send_signal(signal.SIGINT)
    driver.wait()
    with closing(sqlite3.connect(out / "mlflow.db")) as database:
        print(f"MLflow had {database.execute('select count(*) from runs').fetchone()[0]:,} runs by then")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--stored", type=int, default=100_000)
    parser.add_argument("--trained", type=int, default=10_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for run, count in ((time_reading, options.stored), (time_sweep, options.trained)):
            if count:
                run(Path(folder), count)


if __name__ == "__main__":
    main()
