"""`sykli shadow`."""

import os
import sys
import tempfile
import time
from collections.abc import Iterator

import click

from sykli_core import (
    SykliError,
    abridge,
    format_duration,
    parse_duration,
    pretty_json,
    printable,
    write_atomically,
)
from sykli_core.cli import (
    CANNOT_EVALUATE,
    contract_option,
    json_option,
    load_project,
    print_json,
    say,
    show_error,
    stop_on_signals,
    task_option,
)

from ..markup import paragraph, table
from .comparison import Report
from .experiment import conduct
from .scratch import Scratch

_COLOURS = {"agrees": "green", "disagrees": "red"}


@click.command()
@click.option("--base", metavar="REF", required=True, help="The commit whose results are tried.")
@click.option("--receipt", metavar="FILE", help="A full run's receipt. Default: run HEAD as well.")
@task_option
@click.option("--setup", metavar="COMMAND", help="Prepare each fresh checkout, as with `npm ci`.")
@click.option(
    "--timeout", default="10m", metavar="DURATION", help="The limit for each run. Default: 10m."
)
@click.option("--output", metavar="DIR", help="Write report.json and summary.md to a new folder.")
@click.option("--pr-head", metavar="REF", help="The pull request's head, to record in the report.")
@contract_option
@json_option
def shadow(
    base: str,
    receipt: str | None,
    tasks: tuple[str, ...],
    setup: str | None,
    timeout: str,
    output: str | None,
    pr_head: str | None,
    contract: str | None,
    as_json: bool,
) -> None:
    """Find out whether reusing the base's results for HEAD would have been right.

    It works on commits, in a temporary folder, and compares what sykli would reuse with what a
    full run shows.

    Exits 0 whatever it observes, and 2 if it cannot observe.
    """
    start, seconds = time.monotonic(), parse_duration(timeout)
    if output is not None and (not output or os.path.lexists(output)):
        raise SykliError("usage", f"'{output}' is not a new folder", "name another for --output")
    with (
        stop_on_signals() as interrupted,
        tempfile.TemporaryDirectory(prefix="sykli-shadow-", ignore_cleanup_errors=True) as folder,
    ):
        if output:
            os.makedirs(output)
        try:
            project = load_project(contract)
            scratch = Scratch(project, os.path.realpath(folder), setup, seconds, interrupted)
            report = conduct(project, scratch, base, receipt, tasks)
            report.pr_head = pr_head and printable(pr_head)
        except SykliError as error:
            show_error(error)
            report = Report(status="unavailable", error=printable(str(error)))
    report.experiment_ms = round((time.monotonic() - start) * 1000)
    if as_json:
        print_json(report)
    elif not report.error:
        for each in report.tasks or ():
            line = f"{each.comparison}: {each.task} ({each.full_outcome} in the full run)"
            say(line, fg=_COLOURS.get(each.comparison))
        for line in _conclusions(report):
            say(line)
    if output:
        write_atomically(os.path.join(output, "report.json"), pretty_json(report))
        write_atomically(os.path.join(output, "summary.md"), _summary(report).encode())
    sys.exit(CANNOT_EVALUATE if report.error else 0)


def _conclusions(report: Report) -> Iterator[str]:
    if report.error:
        yield f"error: {report.error}"
        return
    reusable, whole = report.potential_reused_task_ms or 0, report.full_task_ms or 0
    yield f"reusable: {format_duration(reusable)} of {format_duration(whole)} of task time"
    if report.disagreements:
        yield f"wrong to reuse: {abridge(report.disagreements)}"
        yield "hint: look for an undeclared input, a flaky check or an output that varies"
    if report.baseline_outcome != "passed":
        yield f"note: the base {report.baseline_outcome}, so it left fewer results; try --setup"
    if report.coverage and report.coverage.unresolved_paths:
        paths = abridge(report.coverage.unresolved_paths, 20)
        yield f"note: no task declares these changed files: {paths}"


def _summary(report: Report) -> str:
    tasks = sorted(report.tasks or (), key=lambda each: each.comparison != "disagrees")
    rows = [
        (each.task, each.comparison, each.full_outcome, format_duration(each.full_duration_ms))
        for each in tasks
    ]
    return "".join(
        [
            paragraph(f"sykli shadow: {report.status} (advisory)", "h2"),
            *map(paragraph, _conclusions(report)),
            table(("Task", "Comparison", "Full run", "Time"), rows) if rows else "",
        ]
    )
