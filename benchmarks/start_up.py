"""Wall time of the demo with every cache empty, and of a sweep that trains next to nothing.

python -m benchmarks.start_up [--beside DIR]

`--beside` takes another checkout, such as an earlier commit's, and times it in the same run.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from benchmarks.usage import watch

CACHES = ("TORCHINDUCTOR_CACHE_DIR", "TRITON_CACHE_DIR", "NUMBA_CACHE_DIR", "SKELOPT_CACHE")
# In this order, so that only the first meets empty caches.
SWEEPS = {"the demo, cold": (), "the demo, warm": (), "next to nothing, warm": ("--set", "steps=2", "--set", "ratio=1")}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--beside", type=Path, nargs="+", default=[])
    for checkout in (Path(__file__).parents[1], *parser.parse_args().beside):
        with tempfile.TemporaryDirectory() as temporary:
            environment = os.environ | {name: f"{temporary}/{name}" for name in CACHES}
            environment = {name: value for name, value in environment.items() if name != "SKELOPT_DATA"}
            for number, (what, options) in enumerate(SWEEPS.items()):
                sweep = "sweep", "ratio-study", "--out", f"{temporary}/{number}", *options
                command = [sys.executable, "-m", "orchestrator", *sweep]
                usage = watch(command, environment | {"PYTHONPATH": str(checkout.resolve())}, checkout)
                print(f"{checkout}, {what}: {usage.wall:.1f} s; {usage}", flush=True)


if __name__ == "__main__":
    main()
