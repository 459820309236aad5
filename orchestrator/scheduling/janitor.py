"""Ends what a sweep started, however the sweep itself ends. Ray's agents outlive a driver that is killed.

Run as `janitor.py MARK FOLDER`. It waits until its standard input closes, which the driver's death also does.
"""

import os
import shutil
import sys
from contextlib import suppress

import psutil

MARK = "SKELOPT_STARTED_BY"


def marked(value: str) -> list[psutil.Process]:
    """The processes that inherited this value of the mark."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.pid != os.getpid() and process.environ().get(MARK) == value:
                found.append(process)
    return found


def main(value: str, folder: str) -> None:
    sys.stdin.buffer.read()
    while processes := marked(value):
        for process in processes:
            with suppress(psutil.Error):
                process.kill()
        psutil.wait_procs(processes, timeout=0.05)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
