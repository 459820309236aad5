"""Successive halving: trials that stop part of the way, and how many candidates go on from each stop."""

import math
from dataclasses import replace

from search_spaces.language.model import Search
from search_spaces.trials.digests import digest
from skeletal.training.trial import Stop, Trial

FACTOR, STOPS = 3, 2  # a third go on, for three times as long


def rungs(search: Search, candidates: int, steps: int) -> list[tuple[int, float]]:
    """How many of a generation's candidates train to each share of their `steps`. The last share is the whole."""
    found = []
    for left in range(STOPS * search.prune, 0, -1):
        if candidates > 1 and steps >= search.earliest_stop * FACTOR**left:
            found.append((candidates, FACTOR**-left))
            candidates = math.ceil(candidates / FACTOR)
    return [*found, (candidates, 1)]


def stopped(trial: Trial, share: float) -> Trial:
    """The same training, under the same schedule, scored after that share of its steps."""
    if (step := math.ceil(round(share * trial.steps, 6))) >= trial.steps:
        return trial
    return replace(trial, id=digest(f"{trial.id} until {step}"), stop=Stop(step, trial.id))
