"""Trained weights and checkpoints, one safetensors file per trial."""

import heapq
import zlib
from collections.abc import Mapping

from orchestrator.environment import DEFAULT_BUDGET_GB
from orchestrator.store.files import Files


class TensorFolder:
    """A file is named `TRIAL.CRC.safetensors`. The format has no checksum, and damaged weights would still load."""

    def __init__(self, files: Files, folder: str) -> None:
        self.files, self.folder = files, folder
        self.sizes = files.sizes(folder)
        self.names: dict[str, list[str]] = {}
        for name in self.sizes:
            self.names.setdefault(name.partition(".")[0], []).append(name)

    def __contains__(self, trial_id: str) -> bool:
        return trial_id in self.names

    def size(self, trial_id: str) -> int:
        return sum(self.sizes[name] for name in self.names.get(trial_id, ()))

    @staticmethod
    def _name(trial_id: str, content: bytes) -> str:
        return f"{trial_id}.{zlib.crc32(content):08x}.safetensors"

    def get(self, trial_id: str) -> bytes | None:
        for name in self.names.get(trial_id, ()):
            content = self.files.read(f"{self.folder}/{name}")
            if content and name == self._name(trial_id, content):
                return content
        return None

    def put(self, trial_id: str, content: bytes) -> None:
        name = self._name(trial_id, content)
        self.files.write(f"{self.folder}/{name}", content)
        self.remove(trial_id, but=name)
        self.names[trial_id], self.sizes[name] = [name], len(content)

    def remove(self, trial_id: str, but: str | None = None) -> None:
        for name in self.names.pop(trial_id, ()):
            if name != but:
                self.files.delete(f"{self.folder}/{name}")
                del self.sizes[name]


class Weights(TensorFolder):
    """Keeps, within a budget, the weights that would take longest to train again."""

    def __init__(self, files: Files, seconds: Mapping[str, float] = {}, budget_gb: float = DEFAULT_BUDGET_GB) -> None:
        super().__init__(files, "weights")
        self.used = sum(self.sizes.values())
        # A smaller budget than an earlier sweep's stops the folder from growing, but does not empty it.
        self.budget = max(budget_gb * 1e9, self.used) if budget_gb else 0
        self.cheapest = sorted((seconds.get(trial_id, 0.0), trial_id) for trial_id in self.names)

    def offer(self, trial_id: str, seconds: float, content: bytes) -> None:
        evicted, freed = [], self.size(trial_id)
        while self.used - freed + len(content) > self.budget and self.cheapest and self.cheapest[0][0] < seconds:
            evicted.append(heapq.heappop(self.cheapest))
            freed += self.size(evicted[-1][1]) if evicted[-1][1] != trial_id else 0
        if self.used - freed + len(content) > self.budget:
            for entry in evicted:
                heapq.heappush(self.cheapest, entry)
            return
        for _, other in evicted:
            self.remove(other)
        self.put(trial_id, content)
        self.used += len(content) - freed
        heapq.heappush(self.cheapest, (seconds, trial_id))
