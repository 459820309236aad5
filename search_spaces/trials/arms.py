"""A study's arms. Cells that differ only in settings with no effect collapse into one."""

from dataclasses import dataclass, field

from search_spaces.language.model import Study, Values
from search_spaces.trials.catalog import Catalog
from search_spaces.trials.grid import DEFAULTS, cells
from search_spaces.trials.sense import check_sense
from skeletal.errors import SkeloptError
from skeletal.settings import TEST_SETS, Settings
from skeletal.transforms.mixtures import scaled

MAX_TRIALS = 1_000_000


@dataclass
class Arm:
    settings: Settings
    cell: Values  # as first asked for
    test_sets: tuple[str, ...]  # the study's, at this arm's strength
    places: list[Values] = field(default_factory=list)  # the axes' values of each cell that came to this arm


def at_strength(test_set: str, strength: float) -> str:
    return test_set if test_set in TEST_SETS else scaled(test_set, strength) or "original"


def _searched(study: Study) -> int:
    """Trainings per fold that a search adds, at most."""
    return 2 * study.search.candidates * study.search.inner_folds if study.search else 0


def expand(study: Study, catalog: Catalog) -> list[Arm]:
    arms: dict[object, Arm] = {}
    axes, trials = study.axes(), 0
    for cell in cells(study):
        settings = catalog.settings(cell)
        # What a search picks can give an axis its effect, so its cells stay apart.
        key = tuple(cell.items()) if study.search else settings
        if key not in arms:
            check_sense(settings, study.test_sets, catalog.dataset(settings.dataset))
            arms[key] = Arm(settings, cell, tuple(at_strength(name, settings.strength) for name in study.test_sets))
            trials += (settings.folds or 1) * (settings.seeds + _searched(study))
            if trials > MAX_TRIALS:
                raise SkeloptError(f"{study.name} has over {MAX_TRIALS:,} trials, which is the limit for one sweep.")
        arms[key].places.append({axis: cell.get(axis, DEFAULTS.get(axis)) for axis in axes})
    if not arms:
        raise SkeloptError(f"{study.name} excludes all of its arms.")
    return list(arms.values())


def without_effect(names: list[str], arms: list[Arm]) -> list[str]:
    """Those of the settings that no arm takes up."""
    flat = [(arm.cell, arm.settings.flat()) for arm in arms[:1000]]
    asked = [name for name in names if any(cell.get(name) for cell, _ in flat)]
    return [name for name in asked if not any(cell.get(name) and cell[name] == used.get(name) for cell, used in flat)]
