"""One search, driven by ask and tell. It sees validation folds only, and goes by generations.

Its course follows from its seed and its scores alone, never from timing. So running it again over the store's
scores is resuming it, and asking for more candidates extends it.
"""

import warnings
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from statistics import fmean
from typing import Any

import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution
from optuna.trial import TrialState

from orchestrator.store.manifests import Candidate, SearchRecord
from search_spaces.language.distributions import distribution
from search_spaces.language.model import Search, Values
from search_spaces.language.values import check_value
from search_spaces.trials.halving import rungs, stopped
from skeletal.errors import SkeloptError
from skeletal.keys import derive
from skeletal.training.trial import Trial


def _rounded(name: str, value: Any, among: BaseDistribution) -> Any:
    """Four digits, so that a pick is a number that a person can type and a table can print."""
    if isinstance(among, FloatDistribution):
        value = min(max(float(f"{value:.4g}"), among.low), among.high)
    return value if isinstance(among, CategoricalDistribution) else check_value(name, value)


@dataclass
class _Proposal:
    asked: optuna.Trial
    values: Values
    trials: list[Trial]  # one per validation fold; none if the values make no model
    scores: list[float] = field(default_factory=list)  # the folds' mean, at each stop
    state: str = "pruned"  # until it has gone all the way


def _new_study(search: Search, fold: int | None) -> optuna.Study:
    seed = derive(search.seed, "search", -1 if fold is None else fold)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        # The constant liar keeps a generation's candidates from all crowding to one spot.
        tpe = optuna.samplers.TPESampler(seed=seed, n_startup_trials=search.generation, constant_liar=True)
    sampler = tpe if search.sampler == "tpe" else optuna.samplers.RandomSampler(seed)
    return optuna.create_study(direction="maximize", sampler=sampler)


def _halve(
    search: Search,
    generation: list[_Proposal],
    score_of: Callable[[Trial], float | None],
    give_up: Callable[[Trial], None],
) -> Generator[list[Trial], None, None]:
    def keep(count: int) -> list[_Proposal]:
        ranked = sorted(alive, key=lambda one: [-score for score in reversed(one.scores)])
        going_on = {trial.id for one in ranked[:count] for trial in one.trials}  # two candidates may be the same
        for trial in (trial for one in generation for trial in one.trials if trial.id not in going_on):
            give_up(trial)
        return ranked[:count]

    alive = [one for one in generation if one.state != "invalid"]
    shortest = min((trial.steps for one in alive for trial in one.trials), default=0)
    for count, share in rungs(search, len(alive), shortest):
        alive = keep(count)
        parts = [[stopped(trial, share) for trial in one.trials] for one in alive]
        yield [trial for trials in parts for trial in trials]
        for one, trials in zip(alive, parts, strict=True):
            if len(scores := [score for score in map(score_of, trials) if score is not None]) < len(trials):
                one.state, one.scores = "failed", []
            else:
                one.scores.append(fmean(scores))
                one.asked.report(one.scores[-1], round(100 * share))
                one.state = "complete" if share == 1 else "pruned"
        alive = [one for one in alive if one.scores]
    keep(0)


def run_search(
    search: Search,
    record: SearchRecord,
    trials_of: Callable[[Values], list[Trial]],
    score_of: Callable[[Trial], float | None],
    give_up: Callable[[Trial], None],
) -> Generator[list[Trial], None, None]:
    """Yields the trials whose scores it needs next, and fills in `record`. A candidate that fails is left out."""
    study, errors = _new_study(search, record.fold), []
    space = {name: distribution(name, given) for name, given in search.space.items()}
    record.candidates, record.pick = [], None

    def propose() -> _Proposal:
        asked = study.ask(space)
        values = {name: _rounded(name, asked.params[name], among) for name, among in space.items()}
        try:
            return _Proposal(asked, values, trials_of(values))
        except SkeloptError as error:
            errors.append(error)
            return _Proposal(asked, values, [], state="invalid")

    for first in range(0, search.candidates, search.generation):
        generation = [propose() for _ in range(min(search.generation, search.candidates - first))]
        yield from _halve(search, generation, score_of, give_up)
        for one in generation:
            earliest, score = (one.scores[0], one.scores[-1]) if one.scores else (None, None)
            state = {"complete": TrialState.COMPLETE, "pruned": TrialState.PRUNED}.get(one.state, TrialState.FAIL)
            study.tell(one.asked, score if one.state == "complete" else None, state)
            record.candidates.append(Candidate(values=one.values, score=score, state=one.state, first_score=earliest))
    if scored := [one for one in record.candidates if one.score is not None]:
        # A pruned one is picked only if all that went further have failed.
        record.pick = max(scored, key=lambda one: (one.state == "complete", one.score or 0)).values
    elif len(errors) == len(record.candidates):
        raise SkeloptError(f"No candidate of the search can be trained. The first: {errors[0]}")
