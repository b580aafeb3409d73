"""Ed25519 keys in OpenSSH's formats, so that `ssh-keygen` can make them too."""

import base64
import hashlib
import os
from collections.abc import Callable
from functools import partial

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from cryptography.hazmat.primitives.serialization import (
    Encoding,
    NoEncryption,
    PrivateFormat,
    PublicFormat,
    load_ssh_private_key,
    load_ssh_public_key,
)

from sykli_core import Site, SykliError, read_bytes

_FILE_LIMIT = 1 << 20
_MAKE_A_KEY = "make a key with `sykli keygen FILE`"


def write_new_key(path: str) -> str:
    """Write a private key to `path` and its public key beside it, and return the public key."""
    key = Ed25519PrivateKey.generate()
    private = key.private_bytes(Encoding.PEM, PrivateFormat.OpenSSH, NoEncryption())
    public = _as_line(key.public_key())
    files = {path: (private, 0o600), f"{path}.pub": (public + b"\n", 0o644)}
    for name in filter(os.path.lexists, files):
        raise SykliError("key-exists", f"{name} exists already", "choose another name")
    os.makedirs(os.path.dirname(path) or ".", mode=0o700, exist_ok=True)
    for name, (content, mode) in files.items():
        with open(os.open(name, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(content)
    return public.decode()


def read_public_keys(path: str) -> list[Ed25519PublicKey]:
    """The public keys in a file, one on each line. Lines that start with `#` are comments."""
    hint = "write one `ssh-ed25519 ...` public key on each line, and save it as UTF-8"
    try:
        text = read_bytes(path, "keys", _FILE_LIMIT).decode("utf-8-sig")
    except UnicodeError:
        raise SykliError("invalid-keys", f"{path} is not UTF-8 text", hint) from None
    keys: list[Ed25519PublicKey] = []
    for number, line in enumerate(map(str.strip, text.splitlines()), 1):
        if not line or line.startswith("#"):
            continue
        try:
            # The library would also take a certificate, and disregard its limits.
            key = load_ssh_public_key(line.encode()) if line.split()[0] == "ssh-ed25519" else None
        except (ValueError, UnsupportedAlgorithm):
            key = None
        if not isinstance(key, Ed25519PublicKey):
            message = f"line {number} of {path} is not an Ed25519 public key"
            raise SykliError("invalid-keys", message, hint)
        keys.append(key)
    if not keys:
        raise SykliError("invalid-keys", f"{path} holds no key", hint)
    return keys


def read_private_key(
    source: str, locate: Callable[[str], str] = os.path.expanduser
) -> Ed25519PrivateKey:
    """The private key in `source` itself, as CI passes a secret, or in the file that it names.

    No message repeats `source`: a key that was mangled on its way would end up in a log.
    """
    path = None if "-----BEGIN" in source else locate(source)
    try:
        data = source.encode() if path is None else read_bytes(path, "key", _FILE_LIMIT)
        key = load_ssh_private_key(data, None)
    except SykliError:
        message = "the signing key is neither a readable file nor the text of a key"
        raise SykliError("invalid-key", message, f"check its path, or {_MAKE_A_KEY}") from None
    except (ValueError, TypeError, UnsupportedAlgorithm):
        key = None
    if not isinstance(key, Ed25519PrivateKey):
        message = "the signing key is not a private Ed25519 OpenSSH key without a passphrase"
        raise SykliError("invalid-key", message, _MAKE_A_KEY)
    return key


def configured_private_key(site: Site) -> Ed25519PrivateKey | None:
    source = site.settings.core.signing_key
    return read_private_key(source, partial(_locate, site)) if source else None


def configured_public_keys(site: Site) -> list[Ed25519PublicKey]:
    path = site.settings.core.trusted_keys
    return read_public_keys(_locate(site, path)) if path else []


def _locate(site: Site, path: str) -> str:
    """A relative path in the settings starts from the Git root. Others need no repository."""
    path = os.path.expanduser(path)
    return path if os.path.isabs(path) else os.path.join(site.root, path)


def _as_line(key: Ed25519PublicKey) -> bytes:
    return key.public_bytes(Encoding.OpenSSH, PublicFormat.OpenSSH)


def fingerprint(key: Ed25519PublicKey) -> str:
    """The name that `ssh-keygen -l` shows for the key."""
    digest = hashlib.sha256(base64.b64decode(_as_line(key).split()[1])).digest()
    return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"
