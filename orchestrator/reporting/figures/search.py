"""Figures of a search's course."""

import warnings

import numpy as np
from matplotlib.ticker import MaxNLocator

from orchestrator.analysis.arms import ArmResult
from orchestrator.reporting.figures.canvas import MOST_PANELS, Drawn, Scene, colour, panels, wrap


def _searched(scene: Scene) -> list[ArmResult]:
    return [arm for arm in scene.results.arms if any(search.candidates for search in arm.record.searches)][:MOST_PANELS]


def history(scene: Scene) -> Drawn:
    if not (arms := _searched(scene)):
        return
    figure, every = panels(len(arms), size=(3.4, 2.1))
    for axes, arm in zip(every, arms, strict=True):
        for search in arm.record.searches:
            scores = np.array([np.nan if one.score is None else 100 * one.score for one in search.candidates])
            complete = np.array([one.state == "complete" for one in search.candidates], dtype=bool)
            x, best = np.arange(1, len(scores) + 1), np.fmax.accumulate(np.where(complete, scores, np.nan))
            if search.fold is None:
                axes.step(x, best, where="post", color=colour(0), label="best so far, all data")
                axes.plot(x[complete], scores[complete], "o", color=colour(0), label="candidate")
                if np.isfinite(scores[~complete]).any():
                    axes.plot(x[~complete], scores[~complete], "x", color=colour(1), label="pruned, at its stop")
            else:
                name = None if search.fold else "best so far, outer folds"
                axes.step(x, best, where="post", color="#aaaaaa", lw=0.8, label=name)
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.set(title=wrap(scene.name(arm)), xlabel="Candidate", ylabel="Validation accuracy (%)")
    yield (
        "",
        scene.titled(
            figure,
            f"The course of the search{scene.on}",
            "Validation scores picked the settings, so they are optimistic.",
        ),
    )


def importances(scene: Scene) -> Drawn:
    search = scene.results.study.search
    if not search or not (arms := _searched(scene)):
        return
    import optuna

    from search_spaces.language.distributions import distribution

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space = {name: distribution(name, given, stepped=False) for name, given in search.space.items()}
    figure, every = panels(len(arms), size=(3.4, 0.2 * len(space) + 0.7))
    for axes, arm in zip(every, arms, strict=True):
        pooled = optuna.create_study(direction="maximize")
        for record in arm.record.searches:
            scored = [(one.values, one.first_score or one.score) for one in record.candidates if one.score is not None]
            centre = np.mean([score for _, score in scored] or 0)
            for values, score in scored:
                pooled.add_trial(optuna.trial.create_trial(params=values, distributions=space, value=score - centre))
        with warnings.catch_warnings(action="ignore"):
            found = optuna.importance.get_param_importances(pooled) if len(pooled.trials) > 1 else {}
        axes.barh(list(found)[::-1], list(found.values())[::-1], color=colour(0))
        axes.set(title=wrap(scene.name(arm)), xlabel="Importance (sums to 1)")
    caption = "Optuna's importances over all searches' candidates, each first score taken from its search's mean."
    yield "", scene.titled(figure, f"Which settings mattered{scene.on}", caption)
