"""SKELTER's figures of accuracy under corruption."""

import numpy as np

from orchestrator.analysis.arms import ArmResult
from orchestrator.analysis.arrangement import groups_along, naming_axes, shown_arms
from orchestrator.analysis.cells import drop
from orchestrator.analysis.naming import phrase
from orchestrator.papers.skelter.protocols import PROTOCOL
from orchestrator.reporting.figures.accuracy import INTERVALS, points, with_errors
from orchestrator.reporting.figures.canvas import MOST_PANELS, PAGE, Drawn, Scene, colour, line_style, panels
from skeletal.parts.test_sets import VIEWS

MOST_ARMS = 12


def _by_panel(scene: Scene) -> list[tuple[str, dict[str, ArmResult]]]:
    """A panel for each dataset and protocol, with its arms by name."""
    arms, axes = shown_arms(scene.results)
    axes = naming_axes(scene.results, axes)
    apart = [axis for axis in axes if axis in ("dataset", PROTOCOL)]
    found: dict[str, dict[str, ArmResult]] = {}
    for arm in (arm for arm in arms if arm.complete):
        if len(own := found.setdefault(phrase(arm.labels, apart), {})) < MOST_ARMS:
            own[phrase(arm.labels, [axis for axis in axes if axis not in apart])] = arm
    return list(found.items())[:MOST_PANELS]


def drop_bars(scene: Scene) -> Drawn:
    """Figure 3."""
    clean, *names = scene.results.study.test_sets
    if not names or not (groups := _by_panel(scene)):
        return
    figure, every = panels(
        len(groups),
        1,
        size=(min(0.16 * len(names) * max(len(arms) for _, arms in groups) + 1.5, PAGE), 1.9),
        sharey=True,
    )
    for axes, (title, arms) in zip(every, groups, strict=True):
        for index, (name, arm) in enumerate(arms.items()):
            means, errors = with_errors(
                [drop(*(arm.sample(one, by_fold=True) for one in (clean, other))) for other in names]
            )
            x = np.arange(len(names)) + (index + 0.5) * 0.8 / len(arms) - 0.4
            style = {"color": colour(index, len(arms)), "label": name, "error_kw": {"lw": 0.7}}
            axes.bar(x, means, 0.8 / len(arms), yerr=errors, **style)
        axes.axhline(0, color="black", lw=0.6)
        axes.set_xticks(range(len(names)), names)
        axes.set(title=title, ylabel="Drop (points)")
    yield (
        "",
        scene.titled(
            figure,
            f"Accuracy lost to each corruption{scene.on}",
            f"Paired means with 95% intervals, from {clean}. Lower is better.",
        ),
    )


def kiviat(scene: Scene) -> Drawn:
    """Figure 4: a ray per arm, and an outline per test set."""
    names, groups = scene.results.study.test_sets, [group for group in _by_panel(scene) if len(group[1]) > 2]
    if not groups:
        return
    figure, every = panels(len(groups), 1 + (len(groups) > 2), size=(3.4, 2.9), subplot_kw={"polar": True})
    for axes, (title, arms) in zip(every, groups, strict=True):
        angles = np.linspace(0, 2 * np.pi, len(arms), endpoint=False)
        for index, name in enumerate(names):
            means, tint = (
                points(list(arms.values()), name)[0],
                "#777777" if not index else colour(index - 1, len(names) - 1),
            )
            axes.plot([*angles, 0], [*means, means[0]], "-o", markersize=3, color=tint, label=name)
            axes.fill(angles, means, color=tint, alpha=0.08)
        axes.set_theta_offset(np.pi / 2)
        axes.set_xticks(
            angles,
            [name.replace(", ", "\n") for name in arms],
        )
        for text, angle in zip(axes.get_xticklabels(), angles, strict=True):  # away from the circle
            text.set_ha("center" if abs(np.sin(angle)) < 0.1 else "right" if np.sin(angle) > 0 else "left")
            text.set_va("center" if abs(np.cos(angle)) < 0.9 else "bottom" if np.cos(angle) > 0 else "top")
        axes.tick_params(axis="x", pad=-2)
        axes.set_yticks([25, 50, 75, 100], ["", "50", "", "100"], color="#444444")
        axes.set(title=title, ylim=(0, 100), rlabel_position=180 / len(arms))
        axes.grid(alpha=0.4, lw=0.5)
    yield (
        "",
        scene.titled(figure, f"Accuracy of each arm{scene.on}", "Mean accuracy (%), from 0 at the centre.", "Test set"),
    )


def strength_curve(scene: Scene) -> Drawn:
    results = scene.results
    names = [name for name in results.study.test_sets if name not in VIEWS]
    if "strength" not in results.varying() or not names:
        return
    groups = list(groups_along(results, "strength").items())[:MOST_ARMS]
    figure, every = panels(len(names), 2 if len(names) <= 4 else 3, size=(1.7, 1.5), sharey=True)
    for axes, name in zip(every, names, strict=True):
        for index, (title, arms) in enumerate(groups):
            arms = sorted(arms, key=lambda arm: arm.labels["strength"])
            style = line_style(index, len(groups)) | {"elinewidth": 0.7}
            axes.errorbar([arm.labels["strength"] for arm in arms], *points(arms, name), label=title, **style)
        axes.set(title=name, xlabel="Strength", ylim=(0, 102))
        axes.set_ylabel("Accuracy (%)" * axes.get_subplotspec().is_first_col())
    yield (
        "",
        scene.titled(
            figure, f"Accuracy against corruption strength{scene.on}", f"{INTERVALS} Strength 1 is the paper's."
        ),
    )
