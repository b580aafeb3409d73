"""Writes a run as one HTML page."""

from collections.abc import Iterator

from sykli_core import Reporter, ReporterProvider, hookimpl


def _open(path: str | None) -> Reporter:
    from .reporter import HtmlReporter

    return HtmlReporter(path)


@hookimpl
def sykli_reporters() -> Iterator[ReporterProvider]:
    yield ReporterProvider("html", _open)
