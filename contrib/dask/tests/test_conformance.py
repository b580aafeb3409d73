import pytest

from sykli_core.testing.executors import ExecutorConformance


@pytest.mark.usefixtures("cluster")
class TestDask(ExecutorConformance):
    name = "dask"
