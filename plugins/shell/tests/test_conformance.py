from sykli_core.testing.executors import ExecutorConformance


class TestShell(ExecutorConformance):
    name = "shell"
