"""The driver at scale: a real sweep of many tiny trials.

    python -m benchmarks.scale [--trials 10000]

The sweep is interrupted once the store is whole, to time MLflow apart.
"""

import argparse
import signal
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from pathlib import Path

import psutil

SKELOPT = [sys.executable, "-m", "orchestrator"]
STUDY = """
settings: {{dataset: synthetic, model: conv1d, model.width: 4, model.layers: 1, window: 24, steps: 5, seeds: 10}}
grid: {{lr: {rates}}}
test_sets: {test_sets}
"""


def write_study(path: Path, trials: int, test_sets: list[str]) -> str:
    path.write_text(STUDY.format(rates=[(k + 1) / 1e5 for k in range(trials // 100)], test_sets=test_sets))
    return str(path)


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
    parser.add_argument("--trials", type=int, default=10_000)
    with tempfile.TemporaryDirectory() as folder:
        time_sweep(Path(folder), parser.parse_args().trials)


if __name__ == "__main__":
    main()
