"""Microseconds per model-step: skelopt, hand-batched JAX and a plain PyTorch loop, side by side.

    python -m benchmarks.peer_steps [--model transformer conv1d lstm] [--window 35 70 100] [--slots 40]

Each cell has a process of its own. They all compile at once, and then take turns on the idle device.
Without a GPU each gets one core, and trains one model. SKELTER is `--model skelter --window 100 --slots 3`.
"""

import argparse
import multiprocessing
import os
from importlib import import_module
from itertools import cycle, product
from typing import Any

import numpy as np

from benchmarks.peers.work import Data, Task
from orchestrator.execution.cluster import WORKER
from skeletal.data.layouts import KINECT20
from skeletal.transforms.windows import random_windows

CONTENDERS = ("skelopt", "jax", "plain")


def _tasks(model: str, count: int, steps: int, windows: int) -> list[Task]:
    return [Task("", model, np.arange(windows), np.arange(16), 20, steps, seed) for seed in range(count)]


def time_one(contender: str, model: str, frames: int, slots: int, core: int, ready: Any, turn: Any) -> float:
    import torch

    from benchmarks import step

    if not torch.cuda.is_available():
        os.sched_setaffinity(0, [core])
        slots = 1
    torch.set_num_threads(1)
    windows, on_gpu = random_windows(step.WINDOWS, frames, KINECT20, step.CLASSES), torch.cuda.is_available()
    data, steps = (
        Data(windows.frames.reshape(len(windows.clips), frames, -1, 3), windows.labels, windows.classes),
        500 if on_gpu else 200,
    )
    try:
        if contender == "skelopt":
            events = step.start(model, frames, slots)[1]
        else:
            peer = import_module("benchmarks.peers." + ("batched_jax" if contender == "jax" else "plain"))
            tasks = _tasks(model, slots, steps, len(data.labels))
            run = (
                (lambda: peer.train(tasks, data)[0])
                if contender == "jax"
                else (lambda: peer.train(tasks[0]._replace(steps=100), data))
            )
            run()
    finally:
        ready.wait()
    with turn:
        if contender == "skelopt":
            return float(np.median(step.timings(events)))
        result = run()
        return 1e6 * (result["ended"] - result["began"]) / (steps * slots if contender == "jax" else 99)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", nargs="+", default=["transformer", "conv1d", "lstm"])
    parser.add_argument("--window", nargs="+", type=int, default=[35, 70, 100])
    parser.add_argument("--slots", type=int, default=40)
    options = parser.parse_args()
    os.environ |= WORKER | {"XLA_PYTHON_CLIENT_PREALLOCATE": "false", "TORCHINDUCTOR_COMPILE_THREADS": "1"}
    rows, context = list(product(options.model, options.window)), multiprocessing.get_context("spawn")
    cells = [(contender, *row) for row in rows for contender in CONTENDERS]
    with context.Manager() as manager, context.Pool(len(cells)) as pool:
        cores, shared = cycle(os.sched_getaffinity(0)), (manager.Barrier(len(cells)), manager.Lock())
        pending = {cell: pool.apply_async(time_one, (*cell, options.slots, next(cores), *shared)) for cell in cells}
        print(f"{'model':12}{'frames':>7}", *(f"{name:>9}" for name in CONTENDERS), "  jax / skelopt  plain / skelopt")
        for model, frames in rows:
            ours, jax, plain = (pending[contender, model, frames].get() for contender in CONTENDERS)
            print(
                f"{model:12}{frames:7} {ours:9.1f} {jax:9.1f} {plain:9.0f} {jax / ours:15.1f} {plain / ours:16.1f}",
                flush=True,
            )


if __name__ == "__main__":
    main()
