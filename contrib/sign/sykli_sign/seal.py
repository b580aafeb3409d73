"""Signs the entries of shared caches."""

from securesystemslib.dsse import Envelope
from securesystemslib.signer import Signature

from sykli_core import Seal, Site, SykliError

from .envelopes import signer_of
from .keys import configured_signer, configured_trust

#: Part of what is signed, so that an entry's signature can never pass for a receipt's.
_PAYLOAD_TYPE = "application/vnd.sykli.entry.v1"


class KeySeal(Seal):
    """A signature is the key's id, a space, and the DSSE signature in hex."""

    def __init__(self, site: Site):
        self._signer = configured_signer(site)
        own = [self._signer.public_key] if self._signer else []
        self._keys = {key.keyid: key for key in configured_trust(site) + own}
        self.trusted = " ".join(sorted(self._keys)).encode()

    def sign(self, header: bytes) -> bytes:
        if self._signer is None:
            message = "it takes only signed results, and there is no key to sign with"
            raise SykliError("no-key", message, "set SYKLI_SIGNING_KEY, or make it read-only")
        signature = Envelope(header, _PAYLOAD_TYPE, {}).sign(self._signer)
        return f"{signature.keyid} {signature.signature}".encode()

    def accepts(self, header: bytes, signature: bytes) -> bool:
        name, _, value = signature.decode(errors="replace").partition(" ")
        if name not in self._keys or value.strip("0123456789abcdef") or len(value) != 128:
            return False
        envelope = Envelope(header, _PAYLOAD_TYPE, {name: Signature(name, value)})
        return signer_of(envelope, [self._keys[name]]) is not None
