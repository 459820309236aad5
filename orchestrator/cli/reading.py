"""Commands that read the store."""

from typing import Annotated

import typer

from orchestrator.cli.options import Data, Format, Metric, Out, StoredStudy, Sweep, names, say


def results(
    study: StoredStudy = None,
    out: Out = None,
    form: Format = "table",
    rows: Annotated[list[str] | None, typer.Option(help="Axes down the side, comma-separated.")] = None,
    columns: Annotated[list[str] | None, typer.Option(help="Axes across the top; `test_set` counts as one.")] = None,
    metric: Metric = "accuracy",
    sweep: Sweep = None,
) -> None:
    """Print a study's table: each arm's mean and 95% interval."""
    from orchestrator.analysis.results import study_results

    found = study_results(study, out, sweep)
    print(found.table(form, rows=names(rows), columns=names(columns), metric=metric))
    if form.lower() == "csv":
        for note in found.reader.damage_notes():
            say(note)


def compare(
    study: StoredStudy = None,
    baseline: Annotated[
        list[str] | None, typer.Option(metavar="AXIS=VALUE", help="Default: the first value of the last axis.")
    ] = None,
    out: Out = None,
    form: Format = "table",
    test_set: Annotated[list[str] | None, typer.Option(help="Compare on this test set only.")] = None,
    metric: Metric = "accuracy",
    sweep: Sweep = None,
) -> None:
    """Test each arm against a baseline, fold by fold."""
    from orchestrator.analysis.comparison import comparison_table
    from orchestrator.analysis.formats import render
    from orchestrator.analysis.results import study_results

    if not all("=" in word for word in names(baseline)):
        raise typer.BadParameter("expected AXIS=VALUE, such as condition=T0", param_hint="--baseline")
    values = dict(word.split("=", 1) for word in names(baseline))
    print(render(comparison_table(study_results(study, out, sweep), values, names(test_set), metric), form))


def report(study: StoredStudy = None, out: Out = None, data: Data = None, sweep: Sweep = None) -> None:
    """Write a self-contained HTML report, with its figures also as PDF and PNG."""
    from orchestrator.analysis.results import study_results
    from orchestrator.reporting.report import report
    from orchestrator.tracking.background import BackgroundMirror

    found = study_results(study, out, sweep)
    print(report(found, data, say), flush=True)
    with BackgroundMirror(found.files, found.manifest, say) as mirror:
        mirror.finish(found, patient=False)


def ui(
    out: Out = None,
    port: Annotated[int, typer.Option(min=1, max=65535)] = 5000,
    browser: Annotated[bool, typer.Option(help="Open a browser.")] = True,
    sync_only: Annotated[bool, typer.Option("--sync-only", help="Only bring MLflow up to date.")] = False,
) -> None:
    """Bring MLflow up to date with the store, and open its UI."""
    from orchestrator.store.files import Files
    from orchestrator.tracking.ui import catch_up, serve

    page = catch_up(files := Files(out), say)
    if not sync_only:
        serve(files, page, port, browser, say)
