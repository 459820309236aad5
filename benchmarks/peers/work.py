"""The work that every contender gets: skelopt's own windows and folds, so that only the training differs."""

from typing import NamedTuple

import numpy as np

RATE = 1e-3


class Task(NamedTuple):
    id: str
    model: str
    train: np.ndarray
    test: np.ndarray
    ratio: int
    steps: int
    seed: int

    @property
    def batch(self) -> int:
        return 64 if self.model == "skelter" else 16


class Data(NamedTuple):
    positions: np.ndarray  # (windows, frames, joints, 3)
    labels: np.ndarray
    classes: int


def batches(task: Task) -> tuple[np.ndarray, np.ndarray]:
    """Each step's windows and their angles about z, both (steps, batch): shuffled epochs over all copies."""
    random, size = np.random.default_rng(task.seed), len(task.train) * (task.ratio + 1)
    angles = random.uniform(0, 2 * np.pi, size).astype(np.float32) * (np.arange(size) >= len(task.train))
    epochs = [random.permutation(size) for _ in range(task.steps * task.batch // size + 1)]
    order = np.concatenate(epochs)[: task.steps * task.batch].reshape(-1, task.batch)
    return task.train[order % len(task.train)], angles[order]
