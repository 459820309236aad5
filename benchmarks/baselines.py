"""Microseconds per clip trained, for the field's models: skelopt beside their usual PyTorch form with a DataLoader.

    python -m benchmarks.baselines [--model tcn stgcn++ ctrgcn] [--batch 16] [--eager]

Each model has its recipe's window and batch, and the pack that a long sweep would get. Without a GPU each has one core.
"""

import argparse
from dataclasses import replace
from statistics import median

import torch

from benchmarks import step
from benchmarks.peers import usual
from benchmarks.peers.work import Data
from skeletal.data.folds import whole
from skeletal.data.layouts import KINECT20
from skeletal.evaluation.scoring import device_name
from skeletal.training.pack import Pack
from skeletal.training.roles import settings_for
from skeletal.training.tactics import choose, count_weights
from skeletal.training.trial import Trial
from skeletal.transforms.windows import random_windows

TRIALS, SECONDS = 40, 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", nargs="+", default=["tcn", "stgcn++", "ctrgcn"])
    parser.add_argument("--batch", type=int)
    parser.add_argument("--eager", action="store_true", help="without compiling")
    options, device = parser.parse_args(), torch.device("cuda" if torch.cuda.is_available() else "cpu")
    torch.set_num_threads(1)
    print(f"{device_name(device)}, PyTorch {torch.__version__}")
    for model in options.model:
        settings = settings_for(
            {"model": model, "steps": 10**7} | ({"batch_size": options.batch} if options.batch else {})
        )
        frames, batch = settings["window"], settings["batch_size"]
        windows = random_windows(step.WINDOWS, frames, KINECT20, step.CLASSES)
        data = Data(windows.frames.reshape(step.WINDOWS, frames, -1, 3), windows.labels, windows.classes)
        trials = [Trial(str(seed), settings, whole(windows), seed) for seed in range(TRIALS)]
        tactics = choose(trials, windows, device)
        pack = Pack(trials[0], windows, device, replace(tactics, compiled=tactics.compiled and not options.eager))
        ours = median(step.timings(pack.train(trials[: pack.tactics.slots]))) / batch
        theirs = 1e6 * usual.seconds_per_clip(model, data, batch, SECONDS)
        weights = count_weights(pack.program.method), count_weights(usual.network(model, data))
        print(
            f"{model:8} batch {batch}, {weights[0]:,} and {weights[1]:,} weights: skelopt {ours:.1f} us "
            f"({pack.program.describe()}, {pack.tactics.slots} at once), usual {theirs:.1f} us, {theirs / ours:.2f}x",
            *(f"\n  {remark.text}" for remark in pack.remarks),
            flush=True,
        )


if __name__ == "__main__":
    main()
