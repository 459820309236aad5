"""What the driver knows of the place where trials train."""

import os
import typing
from collections.abc import Callable
from dataclasses import dataclass

from orchestrator.environment import DEFAULT_HANG_MINUTES, DEFAULT_WAIT_MINUTES
from orchestrator.execution.cluster import local_gpus
from orchestrator.execution.devices import PRETEND
from orchestrator.execution.dispatcher import Dispatcher
from orchestrator.execution.in_process import InProcess
from orchestrator.execution.link import callers_ray
from orchestrator.execution.on_ray import OnRay
from skeletal.errors import SkeloptError
from skeletal.evaluation.protocols import Protocol

LONGEST_MINUTES = 10**6
ALWAYS_RAY = "SKELOPT_ALWAYS_RAY"
WORK_TO_START_RAY = 5e10  # in units of `step_work`: some 7 seconds of one core
SCORED_COPIES, SCORED_PER_STEP = 4, 48  # of a test window, on average; and the windows that cost as much as a step


class Executor(typing.Protocol):
    def run(self, dispatcher: Dispatcher, tick: Callable[[], None]) -> None:
        """Takes packs from the dispatcher and hands it their events, until it has no work. Calls `tick` often."""


def repays_ray(dispatcher: Dispatcher) -> bool:
    """Users' code always gets a worker, which may crash or hang alone. What a search will need is not known."""
    if dispatcher.tally.growing:
        return True
    work = 0.0
    for line in dispatcher.backlog.lines.values():
        for trial in line.trials:
            if trial.settings.code or not all(Protocol.of(name).is_usual for name in trial.test_sets):
                return True
            scored = len(trial.fold.train) + SCORED_COPIES * len(trial.fold.test) * len(trial.test_sets)
            work += (trial.steps + scored / SCORED_PER_STEP) * line.work
            if work > WORK_TO_START_RAY:
                return True
    return False


@dataclass(frozen=True)
class RayUnlessSmall:
    """For this machine. A sweep that one core ends before Ray would have started trains in this process."""

    on_ray: OnRay

    def run(self, dispatcher: Dispatcher, tick: Callable[[], None]) -> None:
        gpus = self.on_ray.gpus
        on_gpus = local_gpus() if gpus is None else gpus
        wanted = os.environ.get(ALWAYS_RAY) or os.environ.get(PRETEND) or callers_ray() or on_gpus
        (self.on_ray if wanted or repays_ray(dispatcher) else InProcess.on(gpus)).run(dispatcher, tick)


def check_place(in_process: bool, address: str | None, gpus: int | None) -> None:
    if in_process and (address or (gpus or 0) > 1):
        raise SkeloptError("--in-process trains on one device of this machine. Leave out --address and --gpus.")


def choose_executor(
    in_process: bool,
    address: str | None,
    gpus: int | None,
    hang_minutes: float = DEFAULT_HANG_MINUTES,
    wait_minutes: float = DEFAULT_WAIT_MINUTES,
    autoscaled: bool = False,
) -> Executor:
    check_place(in_process, address, gpus)
    if not 0 < hang_minutes <= LONGEST_MINUTES or not wait_minutes >= 0:
        raise SkeloptError(f"--hang-minutes must lie above 0 and up to {LONGEST_MINUTES:,}, and --wait-minutes from 0.")
    if in_process:
        return InProcess.on(gpus)
    on_ray = OnRay(address, gpus, hang_minutes, wait_minutes, autoscaled)
    return on_ray if address else RayUnlessSmall(on_ray)
