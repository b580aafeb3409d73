"""Runs tasks in a bubblewrap sandbox that holds only what they declare."""

from collections.abc import Callable, Iterator

from sykli_core import Executor, ExecutorProvider, Site, hookimpl


def _opener(*, network: bool) -> Callable[[Site], Executor]:
    def open_executor(site: Site) -> Executor:
        from .executor import SandboxExecutor

        return SandboxExecutor(site, network=network)

    return open_executor


@hookimpl
def sykli_executors() -> Iterator[ExecutorProvider]:
    yield ExecutorProvider("sandbox", _opener(network=False))
    yield ExecutorProvider("sandbox-network", _opener(network=True))
