"""npm, pnpm and Yarn packages and workspaces."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from sykli_core import Detector, RunGuard, hookimpl

if TYPE_CHECKING:
    from sykli_core import Guard
    from sykli_core.ecosystems import Ecosystem

SOURCES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".json")
SCRATCH = (".eslintcache", ".stylelintcache", "*.tsbuildinfo", "*.timestamp-*.mjs")


def _ecosystem() -> "Ecosystem":
    from .ecosystem import Npm

    return Npm()


def _guard() -> "Guard":
    from .guard import NpmGuard

    return NpmGuard()


@hookimpl
def sykli_detectors() -> Iterator[Detector]:
    yield Detector("npm", ("package.json",), _ecosystem, order=20, scratch=SCRATCH)


@hookimpl
def sykli_run_guards() -> Iterator[RunGuard]:
    yield RunGuard("npm", ("package.json",), _guard)
