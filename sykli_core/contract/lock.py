"""`sykli.lock`, which pins the hash of each contract in its folder."""

import os

from msgspec import Struct

from ..documents import pretty_json, read_document, write_atomically
from ..errors import SykliError

FILE_NAME = "sykli.lock"


class _Lock(Struct, tag_field="schema", forbid_unknown_fields=True):
    pass


class LockV1(_Lock, tag="sykli-lock.v1"):
    """Pins whichever contract in the folder is loaded."""

    contract_hash: str


class LockV2(_Lock, tag="sykli-lock.v2"):
    """Pins contracts by file name."""

    contracts: dict[str, str]


def lock_path(contract: str) -> str:
    return os.path.join(os.path.dirname(contract), FILE_NAME)


def pinned_hash(contract: str) -> str | None:
    lock = _read(lock_path(contract))
    if isinstance(lock, LockV1):
        return lock.contract_hash
    return lock.contracts.get(os.path.basename(contract))


def pin(contract: str, contract_hash: str) -> str:
    """Pin one contract, keeping the pins of others. Returns the lock's path."""
    path = lock_path(contract)
    lock = _read(path)
    pins = lock.contracts if isinstance(lock, LockV2) else {}
    pins[os.path.basename(contract)] = contract_hash
    try:
        write_atomically(path, pretty_json(LockV2(dict(sorted(pins.items())))))
    except UnicodeError:
        message = f"the lock {path} cannot hold a name that is not UTF-8"
        raise SykliError("invalid-lock", message, "rename the contract") from None
    return path


def _read(path: str) -> LockV1 | LockV2:
    if not os.path.lexists(path):
        return LockV2({})
    hint = "restore it from git, or delete it and run `sykli lock`"
    return read_document(path, LockV1 | LockV2, "lock", hint)  # type: ignore[arg-type]
