"""An object is one zstd frame with a checksum. Neither direction holds a whole entry."""

import sys
from collections.abc import Iterable, Iterator

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

_STEP_BYTES = 1 << 20
#: A frame chooses how much memory its reader needs. Ours need 2 MiB; allow 8.
_WINDOW_LOG = 23


class BadObject(Exception):
    """Bytes that are not one whole frame, or too many of them."""


def compress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    compressor = zstd.ZstdCompressor(options={zstd.CompressionParameter.checksum_flag: 1})
    yield from map(compressor.compress, chunks)
    yield compressor.flush()


def decompress(chunks: Iterable[bytes]) -> Iterator[bytes]:
    options: dict[int, int] = {zstd.DecompressionParameter.window_log_max: _WINDOW_LOG}
    decompressor = zstd.ZstdDecompressor(options=options)
    try:
        for chunk in chunks:
            yield decompressor.decompress(chunk, _STEP_BYTES)
            while not (decompressor.needs_input or decompressor.eof):
                yield decompressor.decompress(b"", _STEP_BYTES)
            if decompressor.eof:
                return
    except zstd.ZstdError:
        pass
    raise BadObject


def at_most(limit: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    for chunk in chunks:
        if (limit := limit - len(chunk)) < 0:
            raise BadObject
        yield chunk
