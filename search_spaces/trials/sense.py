"""Settings that make no sense on a dataset are refused with the reason, before anything trains."""

from collections.abc import Iterable

from skeletal.data.dataset import Dataset
from skeletal.errors import SkeloptError
from skeletal.settings import TEST_SETS, Settings
from skeletal.transforms.mixtures import kinds_in
from skeletal.transforms.rotation import LANDMARKS

TURNS = ("T1", "T2", "T3", "view-normalized", "rotated", "ROT", "rot")
NEED_BEARINGS = ("T1", "T3", "view-normalized")


def check_sense(settings: Settings, test_sets: Iterable[str], dataset: Dataset) -> None:
    spins = settings.condition == "T1" or settings.ratio
    uses = {settings.condition: f"condition {settings.condition}"} if spins else {}
    uses |= dict.fromkeys(kinds_in(settings.corruption), f"corruption {settings.corruption}")
    uses |= dict.fromkeys((settings.loss or "").split("+"), f"loss {settings.loss}")
    for name in test_sets:
        uses |= dict.fromkeys([name] if name in TEST_SETS else kinds_in(name), f"the test set {name}")
    layout = dataset.layout
    for what, where in uses.items():
        if layout.flat and what in TURNS:
            raise SkeloptError(
                f"{dataset.name} is 2D, and {where} turns the body in depth, which 2D data does not have. "
                "Use condition T0 and the test set original, or lift the data to 3D."
            )
        if what in NEED_BEARINGS and not all(map(layout.recipe, LANDMARKS)):
            raise SkeloptError(
                f"{where} needs a neck and left and right hips or shoulders, which {dataset.name} lacks."
            )
        if what == "LR" and not layout.limbs:
            raise SkeloptError(
                f"{where} needs limbs, and {dataset.name} has no joints named like left_elbow or right_knee."
            )
