"""Hands out packs and takes in what they report. It knows nothing of Ray."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial

from orchestrator.execution.backlog import Backlog, Capacity, step_cost
from orchestrator.execution.messages import Loss
from orchestrator.progress import Tally
from orchestrator.store.ledger import Ledger
from search_spaces.trials.catalog import Catalog
from skeletal.code import components
from skeletal.defaults import CHECKPOINT_SECONDS
from skeletal.parts.settings import Settings
from skeletal.training.runner import Job
from skeletal.training.trial import Advanced, Checkpoint, Event, Failed, Finished, Remark, Resumed, Trial
from skeletal.transforms.windows import Windows

# When this many arms of a signature fail in one way and none has finished, the rest would too.
ARMS_THAT_PROVE_A_BUG = 3
VANISHED = Loss("died")


class Dispatcher:
    """`rounds` yields lists of trials. It is asked for the next once all of the last have ended."""

    def __init__(
        self, rounds: Iterator[list[Trial]], catalog: Catalog, ledger: Ledger, tally: Tally, say: Callable[[str], None]
    ) -> None:
        self.rounds, self.catalog, self.ledger, self.tally, self.say = rounds, catalog, ledger, tally, say
        self.checkpoint_seconds = CHECKPOINT_SECONDS
        self.backlog = Backlog(partial(step_cost, catalog))
        self.running: dict[str, dict[str, Trial]] = {}
        self.failures: dict[str, Failed] = {}
        self._steps_left: dict[str, int] = {}
        self._losses: Counter[str] = Counter()
        self._healthy: set[tuple[object, ...]] = set()
        self._failing: dict[tuple[tuple[object, ...], str], set[Settings]] = {}

    def has_work(self) -> bool:
        """Whether anything waits or runs. Moves on to the next round that the store lacks something of."""
        while not self.backlog and not self.running:
            if (trials := next(self.rounds, None)) is None:
                return False
            missing = [trial for trial in self.ledger.missing(trials) if trial.id not in self.failures]
            for line in self.ledger.set_aside_spoilt():
                self.say(line)
            self.tally.meet({trial.id for trial in trials}, {trial.id for trial in missing})
            self._enqueue(missing)
        return True

    def _enqueue(self, trials: list[Trial], apart: bool = False) -> None:
        self.backlog.add(trials, apart)
        for trial in trials:
            steps = 0 if self.ledger.only_needs_scoring(trial) else trial.steps
            self.tally.add_work((steps - self._steps_left.get(trial.id, 0)) * step_cost(self.catalog, trial))
            self._steps_left[trial.id] = steps

    def start(self, pack: str, capacity: Capacity, busy: int = 0, room: float | None = None) -> Job:
        trials, later_steps = self.backlog.cut(capacity, busy, room)
        self.running[pack] = {trial.id: trial for trial in trials}
        ledger = self.ledger
        weights = {t.id: found for t in trials if ledger.only_needs_scoring(t) and (found := ledger.weights.get(t.id))}
        checkpoints = {trial.id: found for trial in trials if (found := ledger.checkpoints.get(trial.whole_id))}
        settings = trials[0].settings
        code = components.installed(settings.code)
        return Job(
            trials, self.catalog.data_key(settings), later_steps, weights, checkpoints, self.checkpoint_seconds, code
        )

    def windows(self, job: Job) -> Windows:
        return self.catalog.windows(job.trials[0].settings)

    def program(self, job: Job) -> int:
        return hash(job.trials[0].settings.program)

    def work_left(self, pack: str) -> float:
        trials = self.running[pack]
        steps = sum(self._steps_left[trial_id] for trial_id in trials)
        return steps * step_cost(self.catalog, next(iter(trials.values()))) if steps else 0

    def receive(self, pack: str, event: Event) -> None:
        trials = self.running[pack]
        match event:
            case Advanced(trial_ids, steps):
                self.tally.advance(sum(self._spend(trials[trial_id], steps) for trial_id in trial_ids))
            case Resumed(trial_id, step):
                self.tally.work_left -= self._spend(trials[trial_id], step)
            case Checkpoint(trial_id, content):
                self.ledger.checkpoints.put(trials[trial_id].whole_id, content)
                del self._losses[trial_id]
            case Remark(text):
                self.say(text)
            case Finished():
                self._finish(trials.pop(event.trial_id), event)
                for trial_id in self._losses.keys() & trials.keys():
                    del self._losses[trial_id]
            case Failed():
                trial = trials.pop(event.trial_id)
                self._fail(trial, event)
                self._give_up_if_shared(trial, event)

    def _spend(self, trial: Trial, steps: int) -> float:
        steps = min(steps, self._steps_left[trial.id])
        self._steps_left[trial.id] -= steps
        return steps * step_cost(self.catalog, trial)

    def _finish(self, trial: Trial, result: Finished) -> None:
        self.ledger.record(trial, self.catalog.dataset(trial.settings["dataset"]), result)
        self._healthy.add(trial.settings.program)
        self.tally.done += 1
        self.tally.work_left -= self._steps_left.pop(trial.id) * step_cost(self.catalog, trial)

    def _fail(self, trial: Trial, failure: Failed) -> None:
        self.ledger.record_failure(trial, failure)
        self.failures[trial.id] = failure
        self.tally.failed += 1
        self.tally.work_left -= self._steps_left.pop(trial.id) * step_cost(self.catalog, trial)
        self.say(f"A {trial.settings['model']} trial on {trial.settings['dataset']} failed: {failure.cause}")

    def _give_up_if_shared(self, trial: Trial, failure: Failed) -> None:
        key = trial.settings.program
        arms = self._failing.setdefault((key, failure.cause), set())
        arms.add(trial.settings)
        if len(arms) >= ARMS_THAT_PROVE_A_BUG and key not in self._healthy:
            self._call_off(key, lambda _: True, f"{len(arms)} arms like it failed with", failure)

    def _call_off(self, key: tuple[object, ...], wanted: Callable[[Trial], bool], since: str, failure: Failed) -> None:
        for waiting in self.backlog.withdraw(key, wanted):
            self._fail(waiting, Failed(waiting.id, f"not started, since {since} {failure.cause}", failure.traceback))

    def take_back(self, pack: str, trial_ids: Iterable[str]) -> None:
        """They wait for another pack, through no fault of their own."""
        self._enqueue([self.running[pack].pop(trial_id) for trial_id in trial_ids])

    def end(self, pack: str, loss: Loss = VANISHED) -> None:
        """Trials that the pack leaves unfinished were lost with their worker. Only an arm that ran alone is blamed."""
        if not (lost := list(self.running.pop(pack).values())):
            return
        self._losses.update(trial.id for trial in lost)
        times, arm = min(self._losses[trial.id] for trial in lost), lost[0].settings
        if times < loss.tries or any(trial.settings != arm for trial in lost):
            self.say(f"A worker {loss.cause}. Its unfinished trials run again.")
            self._enqueue(lost, apart=times + 1 >= loss.tries)
            return
        failure = Failed("", f"its worker {loss.cause}" + f", {times} times in a row" * (loss.tries > 1), loss.details)
        for trial in lost:
            self._fail(trial, failure._replace(trial_id=trial.id))
        self._give_up_if_shared(lost[0], failure)
        # The arm has no mean now, and each of its other trials could cost as long a wait.
        self._call_off(arm.program, lambda trial: trial.settings == arm, "its arm has failed:", failure)
