"""Turns a target of a contract file into a request, from the work tree as it is now."""

import os

from sykli_core import Site, SykliError, suggest

from ..contract.model import Source
from ..contract.validation import read_contract
from ..storage.blobs import Artifact, Blobs
from ..storage.identity import identify
from ..storage.records import REQUEST_SCHEMA, Request
from .context import observe
from .sources import Sources


class Capture:
    def __init__(self, site: Site, path: str, name: str, store: str):
        self._contract, self._name = read_contract(path), name
        if name not in self._contract.targets:
            hint = suggest(name, self._contract.targets)
            raise SykliError("unknown-target", f"{path} has no target '{name}'", hint)
        self.target = self._contract.targets[name]
        self._site = Site(os.path.dirname(path) or ".", site.plugins)
        self._sources = Sources(self._site, store)

    def source(self, source: Source, blobs: Blobs) -> Artifact:
        files = self._sources.files(source.paths)
        return Artifact(blobs.put_tree(self._site.base, files), source.type)

    def request(self, inputs: dict[str, Artifact], blobs: Blobs) -> Request:
        contract = self._contract
        return Request(
            REQUEST_SCHEMA,
            contract,
            identify(contract.schema, contract),
            self._name,
            inputs,
            observe(self._site, self.target.profile, inputs.values(), blobs),
        )
