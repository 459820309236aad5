"""Nested search: for each arm, one search per outer fold and one on all the data, in step so that they fill packs."""

from collections.abc import Iterator

from orchestrator.search.optimiser import run_search
from orchestrator.store.manifests import SearchRecord, save_manifest
from orchestrator.sweeping.ledger import Ledger
from orchestrator.sweeping.prepare import Prepared
from search_spaces.language.model import Values
from search_spaces.trials.arms import Arm, at_strength
from search_spaces.trials.grid import overlay
from search_spaces.trials.sense import check_sense
from skeletal.training.trial import Trial


def one_search(prepared: Prepared, ledger: Ledger, arm: Arm, record: SearchRecord) -> Iterator[list[Trial]]:
    search, catalog = prepared.study.search, prepared.catalog
    assert search
    objective = search.objective or prepared.study.test_sets[0]

    def trials_of(values: Values) -> list[Trial]:
        settings = catalog.settings(overlay(arm.cell, values))
        catalog.check(settings)
        check_sense(settings, [objective], catalog.dataset(settings.dataset))
        folds = catalog.validation_folds(settings, record.fold, search.inner_folds)
        return catalog.trials(settings, folds, 1, (at_strength(objective, arm.settings.strength),))

    return run_search(search, record, trials_of, lambda trial: ledger.accuracy(trial, trial.test_sets[0]))


def picked_trials(prepared: Prepared) -> list[Trial]:
    """Each outer fold's pick, trained on that fold's whole training side. Enters their ids in the manifest."""
    catalog, trials = prepared.catalog, []
    for arm, record in zip(prepared.arms, prepared.manifest.arms, strict=True):
        for search in record.searches:
            if search.fold is not None and search.pick is not None:
                settings = catalog.settings(overlay(arm.cell, search.pick))
                fold = catalog.folds(settings)[search.fold]
                own = catalog.trials(settings, [fold], record.seeds, arm.test_sets)
                record.trials[fold.number * record.seeds : (fold.number + 1) * record.seeds] = [one.id for one in own]
                trials += own
    return trials


def search_rounds(prepared: Prepared, ledger: Ledger) -> Iterator[list[Trial]]:
    searches = [
        one_search(prepared, ledger, arm, search)
        for arm, record in zip(prepared.arms, prepared.manifest.arms, strict=True)
        for search in record.searches
        if search.pick is None
    ]
    while rounds := [trials for search in searches if (trials := next(search, None)) is not None]:
        save_manifest(ledger.files, prepared.manifest)
        yield [trial for trials in rounds for trial in trials]
    final = picked_trials(prepared)
    save_manifest(ledger.files, prepared.manifest)
    yield final
