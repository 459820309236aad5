"""The driver's view of the store during a sweep: what is done, and where new results go."""

from collections.abc import Sequence
from dataclasses import replace

from orchestrator.environment import DEFAULT_BUDGET_GB
from orchestrator.store.files import Files
from orchestrator.store.reader import Reader
from orchestrator.store.tensors import TensorFolder, Weights
from orchestrator.store.writer import Training, Writer
from search_spaces.trials.digests import scoring_id
from skeletal.data.dataset import Dataset
from skeletal.training.trial import Failed, Finished, Trial


class Ledger:
    def __init__(self, files: Files, weights_gb: float = DEFAULT_BUDGET_GB) -> None:
        self.files, self.reader, self.writer = files, Reader(files), Writer(files)
        rows = self.reader.read("results", ["trial_id", "scoring_id", "accuracy", "batch", *Training._fields])
        # Backwards, so that of two sweeps that raced, the first to write counts.
        trials, scorings, accuracies, batches, *facts = (column.to_pylist()[::-1] for column in rows.columns)
        self._batch_of: dict[str, str] = dict(zip(scorings, batches, strict=True))
        self._checked: set[str] = set()
        self._curves: set[str] = set()
        self._all_curves_read = False
        self.spoilt = dict(self.reader.damaged)  # path: why its content has to be made again
        self.accuracies: dict[str, float] = dict(zip(scorings, accuracies, strict=True))
        self.trainings: dict[str, Training] = dict(zip(trials, map(Training, *facts), strict=True))
        self.weights = Weights(files, {trial: one.seconds for trial, one in self.trainings.items()}, weights_gb)
        self.checkpoints = TensorFolder(files, "checkpoints")
        self._unflushed: list[str] = []

    def accuracy(self, trial: Trial, test_set: str) -> float | None:
        return self.accuracies.get(scoring_id(trial.id, test_set))

    def _check_beside(self, trials: Sequence[Trial]) -> None:
        """Forgets scores whose predictions are damaged or gone, and trainings whose curves are."""
        stored = [trial for trial in trials if trial.id in self.trainings]
        scorings = (scoring_id(trial.id, name) for trial in stored for name in trial.test_sets)
        batches = sorted({self._batch_of[one] for one in scorings if one in self._batch_of} - self._checked)
        self._checked.update(batches)
        for batch in batches:
            if not len(self.reader.read("predictions", ["scoring_id"], [batch])):
                self._spoil(batch, "predictions")
        self._curves.update(self.reader.read("curves", ["trial_id"], batches)["trial_id"].to_pylist())
        if not self._all_curves_read and any(trial.steps and trial.id not in self._curves for trial in stored):
            self._all_curves_read = (
                True  # a curve lies with its trial's first scoring, which may be of another test set
            )
            self._curves.update(self.reader.read("curves", ["trial_id"])["trial_id"].to_pylist())
        self.spoilt |= {path: why for path, why in self.reader.damaged.items() if path.startswith("curves/")}
        for trial in (trial for trial in stored if trial.steps and trial.id not in self._curves):
            self.trainings.pop(trial.id, None)
            for name in trial.test_sets:
                if own := self._batch_of.get(scoring_id(trial.id, name)):
                    self._spoil(own, "curves")

    def _spoil(self, batch: str, table: str) -> None:
        """Its rows of `results` go too, since readers would keep them over the new ones."""
        self.spoilt |= dict.fromkeys(
            [f"results/{batch}.parquet", f"predictions/{batch}.parquet"], f"its {table} are damaged or gone"
        )
        for scoring in [scoring for scoring, own in self._batch_of.items() if own == batch]:
            del self._batch_of[scoring], self.accuracies[scoring]

    def set_aside_spoilt(self) -> list[str]:
        """Returns what to tell the user."""
        said = []
        while self.spoilt:
            path, why = self.spoilt.popitem()
            self.files.set_aside(path)
            self.reader.damaged.pop(path, None)
            if path.startswith("results/"):
                said.append(
                    f"{self.files.name}/{path} is damaged ({why}). It is now in damaged/, and its trials run again."
                )
        return said

    def missing(self, trials: Sequence[Trial]) -> list[Trial]:
        """Each trial that lacks a score, once, with only the test sets that it lacks."""
        self._check_beside(trials)
        lacking: dict[str, Trial] = {}
        for trial in trials:
            known, earlier = trial.id in self.trainings, lacking[trial.id].test_sets if trial.id in lacking else ()
            own = (name for name in trial.test_sets if not known or self.accuracy(trial, name) is None)
            if names := tuple(dict.fromkeys((*earlier, *own))):
                lacking[trial.id] = trial if names == trial.test_sets else replace(trial, test_sets=names)
        return list(lacking.values())

    def only_needs_scoring(self, trial: Trial) -> bool:
        return trial.id in self.trainings and trial.id in self.weights

    def record(self, trial: Trial, dataset: Dataset, result: Finished) -> None:
        known = self.trainings.get(trial.id)
        facts = result.diverged, result.device, result.precision, result.seconds, result.tactics or None
        training = Training(*facts, int(result.curve.steps[-1]) if result.curve else 0, result.kept_step)
        self.writer.add(trial, dataset, result, known if known and not result.curve else training, not known)
        self.trainings.setdefault(trial.id, training)
        self._curves.add(trial.id)
        self.accuracies |= {scoring_id(trial.id, score.test_set): score.accuracy for score in result.scores}
        self._unflushed.append(trial.id)
        if result.checkpoint:
            self.checkpoints.put(trial.whole_id, result.checkpoint)
        if result.weights and not trial.fold.inner:  # last, so that a disk too full for them can still take the rows
            self.weights.offer(trial.id, result.seconds, result.weights)

    def give_up(self, trial: Trial) -> None:
        """Nothing will go on from where it stopped."""
        self.checkpoints.remove(trial.whole_id)

    def record_failure(self, trial: Trial, failure: Failed) -> None:
        self.writer.add_failure(trial, failure)

    def flush(self) -> None:
        self.writer.flush()
        while self._unflushed:
            self.checkpoints.remove(self._unflushed.pop())
