"""BLAKE3 digests."""

from collections.abc import Callable, Iterator

from sykli_core import Hash, Hasher, hookimpl


def _load() -> Callable[[bytes], Hash]:
    from blake3 import blake3

    return blake3


@hookimpl
def sykli_hashers() -> Iterator[Hasher]:
    yield Hasher("blake3", _load)
