"""How things are named: blobs by their bytes, documents by their kind and content."""

import hashlib
from collections.abc import Collection

from sykli_core import Digests, SykliError, abridge, canonical_json

SHA256 = Digests("sha256", hashlib.sha256)


def identify(domain: str, document: object) -> str:
    return SHA256.of(b"%s\0%s" % (domain.encode(), canonical_json(document)))


def short(identifier: str) -> str:
    return identifier[:12]


def expand(start: str, known: Collection[str], what: str, hint: str) -> str:
    """The only id in `known` that begins with `start`."""
    matches = sorted(each for each in known if start and each.startswith(start.lower()))
    if not matches:
        raise SykliError(f"unknown-{what}", f"there is no {what} '{start}'", hint)
    if len(matches) > 1:
        hint = f"give more of the id: {abridge([short(each) for each in matches])}"
        raise SykliError(f"ambiguous-{what}", f"more than one {what} starts with '{start}'", hint)
    return matches[0]
