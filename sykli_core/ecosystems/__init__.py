"""The kit for ecosystem plugins, and for commands that ask them. It is part of the public API."""

from ..contract.graph import reachable
from ..contract.model import PROSE
from ..files.patterns import alternatives, fixed_prefix
from .interface import NETWORK_VARIABLES, Ecosystem, Layout, Proposal, Recipe
from .mtimes import MtimeGuard
from .packages import PackageFiles, acyclic, braced, path_from

__all__ = [
    "NETWORK_VARIABLES",
    "PROSE",
    "Ecosystem",
    "Layout",
    "MtimeGuard",
    "PackageFiles",
    "Proposal",
    "Recipe",
    "acyclic",
    "alternatives",
    "braced",
    "fixed_prefix",
    "path_from",
    "reachable",
]
