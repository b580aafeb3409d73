"""Signs the entries of shared caches, and checks their signatures."""

from cryptography.exceptions import InvalidSignature

from sykli_core import Signer, Site, SykliError

from .keys import configured_private_key, configured_public_keys

#: Starts what is signed, so that an entry's signature can never pass for a receipt's.
_PURPOSE = b"sykli-entry.v1 "
_KEY_BYTES = 32


class EntrySigner(Signer):
    """A signature is the raw public key, followed by the raw Ed25519 signature."""

    def __init__(self, site: Site):
        self._private = configured_private_key(site)
        own = [self._private.public_key()] if self._private else []
        self._trusted = {key.public_bytes_raw(): key for key in configured_public_keys(site) + own}
        #: A run may look at an entry twice, and checking is the slow part of a hit.
        self._accepted: set[tuple[bytes, bytes]] = set()

    def sign(self, header: bytes) -> bytes:
        if self._private is None:
            message = "results must be signed, and there is no key to sign with"
            raise SykliError("no-key", message, "set SYKLI_SIGNING_KEY, or turn writing off")
        return self._private.public_key().public_bytes_raw() + self._private.sign(_PURPOSE + header)

    def accepts(self, header: bytes, signature: bytes) -> bool:
        if (header, signature) not in self._accepted:
            try:
                key = self._trusted[signature[:_KEY_BYTES]]
                key.verify(signature[_KEY_BYTES:], _PURPOSE + header)
            except (KeyError, InvalidSignature):
                return False
            self._accepted.add((header, signature))
        return True
