"""The receipt, in a file or on standard output."""

import os

from sykli_core import Reporter, RunResult, pretty_json, write_atomically
from sykli_core.cli import print_json


class JsonReporter(Reporter):
    def __init__(self, path: str | None):
        self._path = path

    def run_finished(self, result: RunResult) -> None:
        if self._path is None:
            print_json(result.receipt)
        else:
            os.makedirs(os.path.dirname(self._path) or ".", exist_ok=True)
            write_atomically(self._path, pretty_json(result.receipt))
