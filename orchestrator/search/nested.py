"""Nested search: for each arm, one search per outer fold and one on all the data, in step so that they fill packs."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from orchestrator.search.optimiser import run_search
from orchestrator.store.manifests import Manifest, SearchRecord
from search_spaces.language.model import Values
from search_spaces.trials.arms import Arm, scoring_of
from search_spaces.trials.catalog import Catalog
from search_spaces.trials.grid import overlay
from search_spaces.trials.sense import check_sense
from skeletal.training.trial import Trial


@dataclass(frozen=True)
class NestedSearch:
    """It proposes trials, reads their scores, and writes its course into the manifest."""

    manifest: Manifest
    arms: Sequence[Arm]
    catalog: Catalog
    score_of: Callable[[Trial, str], float | None]
    give_up: Callable[[Trial], None]  # hears of each training that will not go on

    def one(self, arm: Arm, record: SearchRecord) -> Iterator[list[Trial]]:
        search, catalog = self.manifest.study.search, self.catalog
        assert search
        objective = search.objective or self.manifest.study.test_sets[0]

        def trials_of(values: Values) -> list[Trial]:
            settings = catalog.settings(overlay(arm.cell, values))
            catalog.check(settings)
            check_sense(settings, [objective], catalog.dataset(settings["dataset"]))
            folds = catalog.validation_folds(settings, record.fold, search.inner_folds)
            return catalog.trials(settings, folds, 1, (scoring_of(objective, settings),))

        return run_search(
            search, record, trials_of, lambda trial: self.score_of(trial, trial.test_sets[0]), self.give_up
        )

    def _picked_trials(self) -> list[Trial]:
        """Each outer fold's pick, trained on that fold's whole training side. Enters their ids in the manifest."""
        catalog, trials = self.catalog, []
        for arm, record in zip(self.arms, self.manifest.arms, strict=False):
            for search in record.searches:
                if search.fold is not None and search.pick is not None:
                    settings, first = catalog.settings(overlay(arm.cell, search.pick)), search.fold * record.seeds
                    own = catalog.trials(settings, [catalog.folds(settings)[search.fold]], record.seeds, arm.scorings)
                    record.trials[first : first + record.seeds] = [one.id for one in own]
                    trials += own
        return trials

    def rounds(self) -> Iterator[list[Trial]]:
        searches = [
            self.one(arm, search)
            for arm, record in zip(self.arms, self.manifest.arms, strict=False)
            for search in record.searches
            if search.pick is None
        ]
        while rounds := [trials for search in searches if (trials := next(search, None)) is not None]:
            yield [trial for trials in rounds for trial in trials]
        yield self._picked_trials()
