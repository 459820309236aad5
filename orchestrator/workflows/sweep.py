"""`skelopt sweep`: train what the store lacks, record it, and draw the study's figures."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from orchestrator.analysis.api import Results
from orchestrator.environment import DEFAULT_BUDGET_GB, DEFAULT_HANG_MINUTES, DEFAULT_WAIT_MINUTES, ending_as_interrupt
from orchestrator.execution.dispatcher import Dispatcher
from orchestrator.execution.executor import Executor, choose_executor
from orchestrator.progress import Display, Tally, duration
from orchestrator.reporting.drawing import draw_figures
from orchestrator.store.files import Files
from orchestrator.store.heartbeat import Heartbeat
from orchestrator.store.ledger import Ledger
from orchestrator.store.manifests import load_manifest, save_manifest
from orchestrator.tracking.background import BackgroundMirror
from orchestrator.workflows.fusing import name_fused_trials, store_fusions
from orchestrator.workflows.prepare import Prepared, Request, measure_models, prepare
from orchestrator.workflows.shipping import write_tuned_study
from skeletal.defaults import CHECKPOINT_SECONDS
from skeletal.errors import SkeloptError
from skeletal.training.trial import Trial


def _rounds(prepared: Prepared, ledger: Ledger) -> Iterator[list[Trial]]:
    if not prepared.study.search:
        yield prepared.trials
        return
    from orchestrator.search.nested import NestedSearch

    manifest = prepared.manifest
    with suppress(SkeloptError):  # a sweep that has run before has its picks on record
        manifest.arms = load_manifest(ledger.files, prepared.study.name, manifest.id).arms
    for trials in NestedSearch(manifest, prepared.arms, prepared.catalog, ledger.accuracy, ledger.give_up).rounds():
        name_fused_trials(manifest)
        save_manifest(ledger.files, manifest)
        yield trials


def _train(
    executor: Executor, dispatcher: Dispatcher, display: Display, mirror: BackgroundMirror, beat: Heartbeat
) -> None:
    ledger = dispatcher.ledger

    def tick() -> None:
        if ledger.writer.due:
            ledger.flush()
            mirror.wake()
        display.show(dispatcher.tally)
        beat.send(dispatcher.tally.line)

    mirror.wake()  # it imports MLflow while the executor starts
    with ending_as_interrupt(), display, beat:
        try:
            executor.run(dispatcher, tick)
        finally:
            ledger.flush()


def sweep(
    study: str | Path | Mapping[str, Any],
    *,
    dataset: str | Path | Sequence[str | Path] = (),
    data: str | Path | None = None,
    out: str | Path | None = None,
    overrides: Mapping[str, Any] | None = None,
    profile: str | None = None,
    address: str | None = None,
    gpus: int | None = None,
    in_process: bool = False,
    mlflow: bool = True,
    weights_gb: float = DEFAULT_BUDGET_GB,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    hang_minutes: float = DEFAULT_HANG_MINUTES,
    wait_minutes: float = DEFAULT_WAIT_MINUTES,
    quiet: bool = False,
) -> Results:
    """Runs a study, given by name, by file or as a dict. The arguments are the command's options.

    `overrides` is `--set`: a list of values makes an axis. Failed trials raise nothing; see `Results.complete`.
    """
    prepared = prepare(Request(study, dataset, data, overrides, profile))
    executor = choose_executor(in_process, address, gpus, hang_minutes, wait_minutes)
    return run_sweep(prepared, out, executor, weights_gb, checkpoint_seconds, quiet, mlflow)


def run_sweep(
    prepared: Prepared,
    out: str | Path | None,
    executor: Executor,
    weights_gb: float = DEFAULT_BUDGET_GB,
    checkpoint_seconds: float = CHECKPOINT_SECONDS,
    quiet: bool = False,
    mlflow: bool = True,
) -> Results:
    started, display, files = time.monotonic(), Display(quiet), Files(out)
    files.check_writable()
    ledger, manifest = Ledger(files, weights_gb), prepared.manifest
    tally = Tally(growing=bool(prepared.study.search))
    dispatcher = Dispatcher(_rounds(prepared, ledger), prepared.catalog, ledger, tally, display.say_once)
    dispatcher.checkpoint_seconds = checkpoint_seconds
    has_work = dispatcher.has_work()
    for note in prepared.notes:
        display.say(note)
    measure_models(prepared, files)
    save_manifest(files, manifest)
    display.say(
        f"{prepared.study.name}: {len(prepared.arms)} arms; {len(dispatcher.backlog)} of {tally.total} trials to run."
    )
    with BackgroundMirror(files, manifest, display.say_once, mlflow) as mirror:
        if has_work:
            _train(executor, dispatcher, display, mirror, Heartbeat(files, manifest))
        store_fusions(manifest, prepared.arms, prepared.catalog, ledger)
        if has_work:
            mirror.wake()
        results = Results(files, manifest, tally)
        results.outputs += draw_figures(results, prepared.catalog, display.say_once) + write_tuned_study(
            results, prepared.arms
        )
        mirror.finish(results)
    display.say(f"{tally.counts()}, in {duration(time.monotonic() - started)}.")
    return results
