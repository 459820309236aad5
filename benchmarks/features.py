"""Features that train a little or not at all, as a command and as a call, on a small dataset and a large one.

    python -m benchmarks.features [--clips 200 5000]

Trainings take 20 steps, so what shows is the work around them. The recording for the timeline is all clips end to end.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np
import yaml

from benchmarks.scale import SKELOPT
from benchmarks.usage import watch
from orchestrator import TrainedModel, dataset_from_arrays, export, study_results, sweep
from skeletal.data.synthetic import generate

NETWORK = """
from torch import nn

class Net(nn.Sequential):
    def __init__(self, frames, joints, classes):
        super().__init__(nn.Flatten(), nn.Linear(frames * joints * 3, 64), nn.BatchNorm1d(64), nn.Linear(64, classes))
"""
SMALL = {"model": "tcn", "model.width": 16}
STUDIES = {
    "own-model": {"settings": {"model": "net.py:Net"}},
    "fusion": {"settings": SMALL | {"validation": 0.2}, "grid": {"stream": ["joint", "bone"]}, "fuse": "stream"},
    "probes": {
        "settings": SMALL | {"method": "pc", "probe_steps": 20},
        "grid": {"probe": ["linear", "neighbour", "fine-tune"]},
    },
}
Feature = tuple[str, list[str], Callable[[], object]]


def write_dataset(count: int) -> str:
    dataset, random = generate(), np.random.default_rng(0)
    picked = [dataset.clips[k] for k in random.integers(len(dataset.clips), size=count)]
    clips = [(clip.positions + random.normal(0, 0.01, clip.positions.shape)).astype("f4") for clip in picked]
    np.save("recording.npy", np.concatenate(clips))
    labels, subjects = [clip.label for clip in picked], [clip.columns["subject"] for clip in picked]
    return str(dataset_from_arrays(clips, labels, subjects, layout=dataset.layout.name, up="z"))


def features(card: str) -> Iterator[Feature]:
    """Commands use the store `out`, and calls one of their own."""
    Path("net.py").write_text(NETWORK)
    for name, study in STUDIES.items():
        settings = study["settings"] | {"dataset": card, "window": 32, "folds": 3, "steps": 20}
        Path(file := f"{name}.yaml").write_text(yaml.safe_dump(study | {"settings": settings}))
        call = partial(sweep, file, out="called", mlflow=False, quiet=True)
        yield f"sweep {name}", ["sweep", file, "--no-mlflow"], call
    yield (
        "results",
        ["results", "fusion", "--format", "latex"],
        lambda: study_results("fusion", "called").table("latex"),
    )
    scored = partial(export, "fusion.yaml", out="called", overrides={"stream": "joint", "fuse": "none"}, scored=True)
    words = ["export", "fusion.yaml", "--set", "stream=joint", "--set", "fuse=none", "--scored"]
    yield "export --scored", [*words, "--to", "a.safetensors"], partial(scored, "b.safetensors", quiet=True)
    to_onnx = partial(export, "b.safetensors", "b.onnx", quiet=True)
    yield "export to ONNX", ["export", "a.safetensors", "--to", "a.onnx"], to_onnx
    words = ["predict", "a.safetensors", "recording.npy", "--timeline"]
    yield "predict --timeline", words, lambda: TrainedModel("b.safetensors").timeline("recording.npy")


def seconds(call: Callable[[], object]) -> float:
    started = time.perf_counter()
    call()
    return time.perf_counter() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clips", nargs="+", type=int, default=[200, 5000])
    os.environ["PYTHONPATH"] = str(Path(__file__).parents[1])
    for count in parser.parse_args().clips:
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            os.environ |= {"SKELOPT_OUT": str(Path(folder, "out")), "SKELOPT_CACHE": str(Path(folder, "cache"))}
            for name, arguments, call in features(write_dataset(count)):
                command = watch([*SKELOPT, *arguments], dict(os.environ)).brief
                print(f"{name:20}{count:7,} clips: command {command}; call {seconds(call):.1f} s", flush=True)


if __name__ == "__main__":
    main()
