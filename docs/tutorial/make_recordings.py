"""Writes the synthetic dataset as a pose estimator would: a CSV per clip, with a row per frame and y pointing down."""

from pathlib import Path

import pandas as pd

from skeletal.data.axes import to_file
from skeletal.data.synthetic import generate

dataset = generate()
columns = [f"{joint}_{axis}" for joint in dataset.layout.joints for axis in "xyz"]
for clip in dataset.clips:
    folder = Path("recordings") / clip.label.replace(" ", "-")
    folder.mkdir(parents=True, exist_ok=True)
    rows = pd.DataFrame(to_file(clip.positions, "-y", flat=False).reshape(-1, len(columns)), columns=columns)
    rows.to_csv(folder / f"s{clip.columns['subject']}_{clip.columns['take']}.csv", index_label="frame")
