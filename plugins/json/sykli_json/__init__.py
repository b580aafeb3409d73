"""Writes a run's receipt as JSON."""

from collections.abc import Iterator

from sykli_core import Reporter, ReporterProvider, hookimpl


def _open(path: str | None) -> Reporter:
    from .reporter import JsonReporter

    return JsonReporter(path)


@hookimpl
def sykli_reporters() -> Iterator[ReporterProvider]:
    yield ReporterProvider("json", _open)
