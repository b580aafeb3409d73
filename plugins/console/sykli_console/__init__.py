"""Shows a run on a terminal or in a log."""

from collections.abc import Iterator

from sykli_core import Reporter, ReporterProvider, SykliError, hookimpl


def _open(path: str | None) -> Reporter:
    from .reporter import ConsoleReporter

    if path:
        raise SykliError("usage", "the console reporter takes no path", "redirect sykli's output")
    return ConsoleReporter()


@hookimpl
def sykli_reporters() -> Iterator[ReporterProvider]:
    yield ReporterProvider("console", _open)
