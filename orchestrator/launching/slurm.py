"""Slurm, through sbatch, from a login node whose disk and Python the compute nodes share."""

import sys
import time
from typing import ClassVar

from orchestrator.launching.target import Options, Target

SCRIPT, LOG, POLL_SECONDS = "slurm.sh", "sweep.log", 2


class Slurm(Target):
    OPTIONS: ClassVar[Options] = {
        "partition": "",
        "account": "",
        "time": "04:00:00",
        "cpus_per_worker": "4",
        "gpus_per_worker": "1",
        "nodes": "1",
    }
    FILES: ClassVar[dict[str, str]] = {SCRIPT: "slurm.sh.j2"}

    def start(self) -> None:
        self.launch.job = (
            self.call("sbatch", "--parsable", f"--output={LOG}", SCRIPT, capture=True).stdout.strip().split(";")[0]
        )
        self.launch.save()

    def has_ended(self) -> bool:
        return (
            self.launch.job not in self.call("squeue", "--noheader", "--me", "--format=%A", capture=True).stdout.split()
        )

    def follow(self) -> None:
        (path := self.launch.folder / LOG).touch()
        with path.open(errors="replace") as log:
            ended = False
            while not ended:
                time.sleep(POLL_SECONDS)
                ended = self.has_ended()
                print(log.read(), end="", file=sys.stdout, flush=True)

    def cancel(self) -> None:
        if self.launch.job:
            self.call("scancel", self.launch.job, capture=True, check=False)
