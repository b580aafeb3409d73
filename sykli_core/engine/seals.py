"""Decides which entries from other machines to believe, when keys are in the settings.

A signature covers an entry's header, which holds the key and the digest of every other byte. It
follows the entry as a trailer, which readers that ask for no signature never look at.
"""

import os
from typing import BinaryIO

import msgspec

from ..errors import SykliError
from ..hooks import EntrySeal
from ..interfaces import Seal
from ..project import Site
from .entries import Result

# A trailer is its data, the data's length in two bytes, then one of these.
_SIGNED, _COPIED = b"sykli-signed.v1", b"sykli-copied.v1"


class Seals:
    def __init__(self, site: Site, *, is_shared: bool):
        settings = site.settings.core
        self._required = bool(settings.trusted_keys or settings.signing_key)
        self._seal = _open(site) if self._required and is_shared else None
        self._trust = site.digests.of(self._seal.trusted).encode() if self._seal else b""

    def accepts(self, stream: BinaryIO, result: Result, *, shared: bool) -> bool:
        if not self._required:
            return True
        if not shared:
            # A copy of a shared entry holds only while the keys that admitted it are trusted.
            admitted_by = _read_trailer(stream, _COPIED)
            return admitted_by is None or (bool(self._seal) and admitted_by == self._trust)
        signature = _read_trailer(stream, _SIGNED)
        return bool(
            self._seal and signature and self._seal.accepts(_signed_part(result), signature)
        )

    def signature(self, result: Result) -> bytes:
        """What follows an entry in a shared cache. Raises `SykliError` if it must not go there."""
        return _trailer(self._seal.sign(_signed_part(result)), _SIGNED) if self._seal else b""

    def mark_of_copy(self) -> bytes:
        """What follows a shared entry in a cache of this machine."""
        return _trailer(self._trust, _COPIED)


def _open(site: Site) -> Seal:
    offered = site.plugins.all(EntrySeal)
    if not offered:
        message = "the settings name keys for the shared cache, but no plugin checks signatures"
        hint = "install sykli-sign and leave it enabled, or set SYKLI_CACHES=local"
        raise SykliError("missing-plugin", message, hint)
    if len(offered) > 1:
        message = f"'{offered[0].name}' and '{offered[1].name}' both offer to check signatures"
        raise SykliError("ambiguous-plugin", message, "name one's plugin in SYKLI_DISABLE")
    return site.plugins.call(offered[0], offered[0].open, site)


def _signed_part(result: Result) -> bytes:
    # Encoded anew, so that what is checked is exactly what the run goes on to use.
    return msgspec.msgpack.encode(result)


def _trailer(data: bytes, kind: bytes) -> bytes:
    return data + len(data).to_bytes(2) + kind


def _read_trailer(stream: BinaryIO, kind: bytes) -> bytes | None:
    end = stream.seek(max(0, stream.seek(0, os.SEEK_END) - len(kind) - 2))
    size = int.from_bytes(stream.read(2))
    if stream.read() != kind or size > end:
        return None
    stream.seek(end - size)
    return stream.read(size)
