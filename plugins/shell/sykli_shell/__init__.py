"""Runs tasks with the local sh."""

from collections.abc import Iterator

from sykli_core import Executor, ExecutorProvider, Site, hookimpl


def _open(site: Site) -> Executor:
    from .executor import ShellExecutor

    return ShellExecutor(site)


@hookimpl
def sykli_executors() -> Iterator[ExecutorProvider]:
    yield ExecutorProvider("shell", _open)
