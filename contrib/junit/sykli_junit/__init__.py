"""Writes a run as JUnit XML."""

from collections.abc import Iterator

from sykli_core import Reporter, ReporterProvider, hookimpl


def _open(path: str | None) -> Reporter:
    from .reporter import JunitReporter

    return JunitReporter(path)


@hookimpl
def sykli_reporters() -> Iterator[ReporterProvider]:
    yield ReporterProvider("junit", _open)
