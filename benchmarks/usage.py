"""A command's time and memory, and where a sweep's processor time goes."""

import subprocess
import time
from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from orchestrator.execution.cluster import local_cpus

SHORTEST_POLL, LONGEST_POLL = 0.05, 0.5  # seconds; looking takes time from a long command
# By a part of the command line. The workers' time includes their compilers.
ROLES = {
    "execution.worker_loop": "workers",
    "ray::Implicit": "workers",
    "spawn_main": "workers",
    "orchestrator.tracking": "MLflow",
    "-m orchestrator sweep": "driver and store",
    "-m benchmarks.bare": "driver",
}


class Usage(NamedTuple):
    wall: float
    seconds: Counter[str]  # of processor time, by role
    peak_bytes: int  # of all its processes together

    @property
    def brief(self) -> str:
        return f"{self.wall:.1f} s, peak {self.peak_bytes / 1e9:.2f} GB"

    def __str__(self) -> str:
        whole = self.wall * local_cpus()
        shares = [*self.seconds.most_common(), ("idle or unseen", whole - self.seconds.total())]
        return "the cores' time: " + ", ".join(f"{role} {seconds / whole:.1%}" for role, seconds in shares)


def watch(command: list[str], environment: dict[str, str], folder: Path | None = None) -> Usage:
    started, driver = time.perf_counter(), psutil.Popen(command, env=environment, cwd=folder, stdout=subprocess.DEVNULL)
    latest: dict[int, tuple[str, float]] = {}
    peak = 0
    while driver.poll() is None:
        memory = 0
        with suppress(psutil.Error):
            for process in (driver, *driver.children(recursive=True)):
                with suppress(psutil.Error):
                    line, times = " ".join(process.cmdline()), process.cpu_times()
                    memory += process.memory_info().rss
                    role = next((role for part, role in ROLES.items() if part in line), "Ray")
                    if line and latest.get(process.ppid(), ("",))[0] not in ("workers", "compiler"):
                        latest[process.pid] = role, sum(times[: 4 if role == "workers" else 2])
                    elif line:
                        latest[process.pid] = "compiler", 0
        peak = max(peak, memory)
        with suppress(psutil.TimeoutExpired):
            driver.wait(min(max((time.perf_counter() - started) / 100, SHORTEST_POLL), LONGEST_POLL))
    if driver.returncode:
        raise subprocess.CalledProcessError(driver.returncode, command)
    seconds = Counter[str]()
    for role, spent in latest.values():
        seconds[role] += spent
    return Usage(time.perf_counter() - started, +seconds, peak)
