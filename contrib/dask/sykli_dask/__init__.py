"""Runs tasks on a Dask cluster."""

from collections.abc import Iterator

from sykli_core import Executor, ExecutorProvider, Site, hookimpl


def _open(site: Site) -> Executor:
    from .client.executor import DaskExecutor

    return DaskExecutor(site)


@hookimpl
def sykli_executors() -> Iterator[ExecutorProvider]:
    yield ExecutorProvider("dask", _open)
