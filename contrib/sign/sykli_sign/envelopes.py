"""A receipt as the predicate of an in-toto statement, in a DSSE envelope."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal

import msgspec
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from msgspec import Meta, Struct, field
from securesystemslib.dsse import Envelope
from securesystemslib.exceptions import UnverifiedSignatureError
from securesystemslib.signer import CryptoSigner, Signature, SSlibKey

from sykli_core import Receipt, SykliError, read_document

from .keys import fingerprint

PAYLOAD_TYPE = "application/vnd.in-toto+json"
_MOST_SIGNATURES = 16


class Resource(Struct):
    digest: dict[str, str]
    name: str = ""


class Statement(Struct):
    type: Literal["https://in-toto.io/Statement/v1"] = field(name="_type")
    subject: list[Resource]
    predicate_type: Literal["urn:sykli:receipt:v1"] = field(name="predicateType")
    predicate: Receipt


class WrittenSignature(Struct):
    sig: str


class WrittenEnvelope(Struct, rename="camel"):
    """With defaults, so that a bare receipt reads as an envelope that nobody has signed."""

    payload: str = ""
    payload_type: str = ""
    signatures: Annotated[list[WrittenSignature], Meta(max_length=_MOST_SIGNATURES)] = []


def sign_receipt(receipt: Receipt, key: Ed25519PrivateKey) -> dict[str, Any]:
    tree = Resource({"gitTree": receipt.subject.tree_oid}, "work tree")
    statement = Statement(
        "https://in-toto.io/Statement/v1", [tree], "urn:sykli:receipt:v1", receipt
    )
    envelope = Envelope(msgspec.json.encode(statement), PAYLOAD_TYPE, {})
    envelope.sign(CryptoSigner(key, _named(key.public_key())))
    return envelope.to_dict()


def read_envelope(path: str) -> Envelope:
    hint = "name a file that `sykli sign` wrote"
    document = msgspec.to_builtins(read_document(path, WrittenEnvelope, "receipt", hint))
    # DSSE makes `keyid` an optional hint, but the library needs a distinct one for each.
    for number, signature in enumerate(document["signatures"]):
        signature["keyid"] = str(number)
    try:
        return Envelope.from_dict(document)
    except ValueError:
        message = f"the receipt {path} has a payload or signature that is not base64"
        raise SykliError("invalid-receipt", message, hint) from None


def signer_of(envelope: Envelope, keys: Iterable[Ed25519PublicKey]) -> str | None:
    """The fingerprint of the first of `keys` that has signed exactly this envelope."""
    signed = envelope.pae()
    for key in map(_named, keys):
        for signature in envelope.signatures.values():
            with suppress(UnverifiedSignatureError):
                key.verify_signature(Signature(key.keyid, signature.signature), signed)
                return key.keyid
    return None


def receipt_in(envelope: Envelope) -> Receipt:
    """Call it only once the signature is known to be good."""
    try:
        statement = msgspec.json.decode(envelope.payload, type=Statement)
        _require_agreement(envelope.payload_type, statement.subject, statement.predicate)
    except (msgspec.DecodeError, ValueError, RecursionError) as error:
        message = f"what was signed is not a statement of a receipt: {error}"
        raise SykliError("invalid-receipt", message, "sign a receipt with `sykli sign`") from None
    return statement.predicate


def _named(key: Ed25519PublicKey) -> SSlibKey:
    return SSlibKey.from_crypto(key, fingerprint(key))


def _require_agreement(payload_type: str, subject: Sequence[Resource], receipt: Receipt) -> None:
    if payload_type != PAYLOAD_TYPE:
        raise ValueError(f"its type is not {PAYLOAD_TYPE}")
    if [each.digest.get("gitTree") for each in subject] != [receipt.subject.tree_oid]:
        raise ValueError("its subject is not the receipt's tree")
