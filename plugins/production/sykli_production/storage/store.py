"""Productions on disk: each a request, a chain of records, logs and leases."""

import os
import sys
import time
from contextlib import suppress

import msgspec

from sykli_core import FileLock, SykliError, canonical_json, read_bytes, write_atomically

from ..contract.validation import require_valid
from .blobs import Blobs
from .history import Attempt, Contradiction, History
from .identity import expand, identify, short
from .records import REQUEST_SCHEMA, Envelope, Fact, Record, Request

DEFAULT_FOLDER = os.path.join(".sykli", "production")
_REQUEST = "request.json"
_MALFORMED = (msgspec.DecodeError, UnicodeError, RecursionError)
_decode_record = msgspec.json.Decoder(Envelope).decode


class Store:
    def __init__(self, folder: str):
        self.folder = os.path.abspath(folder)
        self.blobs = Blobs(os.path.join(self.folder, "blobs"))

    def create(self) -> None:
        with suppress(FileExistsError):
            os.makedirs(self.folder)
            write_atomically(os.path.join(self.folder, ".gitignore"), b"*\n")

    def path(self, production: str, *below: str) -> str:
        return os.path.join(self.folder, "requests", production, *below)

    def productions(self) -> list[str]:
        """Ids, oldest first."""
        requests = {name: self.path(name, _REQUEST) for name in _names(self.path(""))}
        saved = (name for name, request in requests.items() if os.path.exists(request))
        return sorted(saved, key=lambda name: os.path.getmtime(requests[name]))

    def open(self, start: str) -> "Production":
        hint = f"`sykli status` lists those in {self.folder}; --store names another store"
        return Production(self, expand(start, self.productions(), "production", hint))

    def submit(self, request: Request) -> "Production":
        """Start a production for `request`, or return the one that an identical request began."""
        production = identify(request.schema, request)
        if not os.path.exists(path := self.path(production, _REQUEST)):
            os.makedirs(self.path(production), exist_ok=True)
            write_atomically(path, canonical_json(request), durable=True)
        return Production(self, production)


class Production:
    """A request and its records. Loading checks them all."""

    def __init__(self, store: Store, identifier: str):
        self.store, self.id = store, identifier
        self.request = self._read_request()
        self.history = History(self.request)
        self.records: list[Envelope] = []
        self._records_folder = self.path("records")
        # Listed before the records are read, so that work going on meanwhile is not seen as loss.
        logs, files = _names(self.path("logs")), _names(self._records_folder)
        self.refresh()
        if len(files) > len(self.records) or not self.history.attempts.keys() >= set(logs):
            raise self._damaged(f"record {len(self.records) + 1} is missing")

    def path(self, *below: str) -> str:
        return self.store.path(self.id, *below)

    def find_attempt(self, name: str) -> Attempt:
        """By the start of its id, or as the last attempt of the operation with that name."""
        attempts = self.history.attempts
        hint = f"`sykli status {short(self.id)}` shows each operation's attempt"
        if name not in self.history.selected:
            return attempts[expand(name, attempts, "attempt", hint)]
        if name not in self.history.latest:
            raise SykliError("unknown-attempt", f"{name} has not been attempted", hint)
        return self.history.latest[name]

    def log(self, attempt: str) -> bytes:
        path = self.path("logs", attempt)
        return read_bytes(path, "log") if os.path.exists(path) else b""

    def refresh(self) -> bool:
        """Read the records that other processes have added, and tell whether there were any."""
        known = len(self.records)
        while True:
            sequence = len(self.records) + 1
            try:
                with open(self._record_path(sequence), "rb", buffering=0) as file:
                    self._admit(_decode_record(file.read()))
            except FileNotFoundError:
                return len(self.records) > known
            except (*_MALFORMED, Contradiction) as error:
                raise self._damaged(f"record {sequence} is not valid: {error}") from None

    def append(self, fact: Fact) -> None:
        os.makedirs(self._records_folder, exist_ok=True)
        with FileLock(self.path("journal-lock")):
            self.refresh()
            record = Record("sykli-production-record.v1", *self._next_link(), now_ms(), fact)
            envelope = Envelope(identify(record.schema, record), record)
            self._admit(envelope)
            path = self._record_path(record.sequence)
            write_atomically(path, canonical_json(envelope), durable=True)

    def lease_path(self, attempt: str | None = None) -> str:
        """The lock file of an attempt or, with no attempt named, of the whole production."""
        return self.path("attempt-leases", attempt) if attempt else self.path("lease")

    def is_leased(self, attempt: str | None = None) -> bool:
        """Probes with a shared lock, so that two readers never take each other for a worker."""
        if sys.platform != "win32":
            import fcntl

            try:
                with open(self.lease_path(attempt), "rb") as file:
                    fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
            except FileNotFoundError:
                pass
        return False

    def _record_path(self, sequence: int) -> str:
        return f"{self._records_folder}/{sequence:020}.json"

    def _next_link(self) -> tuple[str, int, str | None]:
        return self.id, len(self.records) + 1, self.records[-1].id if self.records else None

    def _admit(self, envelope: Envelope) -> None:
        record = envelope.record
        if envelope.id != identify(record.schema, record):
            raise Contradiction("it does not match its id")
        if (record.production, record.sequence, record.previous) != self._next_link():
            raise Contradiction("it does not follow the record before it")
        self.history.apply(record.fact)
        self.records.append(envelope)

    def _read_request(self) -> Request:
        data = read_bytes(path := self.path(_REQUEST), "request")
        try:
            request = msgspec.json.decode(data, type=Request)
        except _MALFORMED as error:
            raise self._foreign(data) or self._damaged(f"its request is invalid: {error}") from None
        contract = request.contract
        if (
            identify(request.schema, request) != self.id
            or identify(contract.schema, contract) != request.contract_id
            or request.target not in contract.targets
        ):
            raise self._damaged("its request does not match its id")
        require_valid(contract, path)
        return request

    def _foreign(self, request: bytes) -> SykliError | None:
        """A request of another shape that still matches its id is not damaged."""
        with suppress(*_MALFORMED):
            if identify(REQUEST_SCHEMA, msgspec.json.decode(request)) == self.id:
                message = f"production {short(self.id)} was begun by the Rust sykli or a later one"
                hint = "continue it with the program that began it, or produce again"
                return SykliError("foreign-production", message, hint)
        return None

    def _damaged(self, cause: str) -> SykliError:
        hint = f"restore {self.path()} from a copy, or remove it and produce again"
        message = f"production {short(self.id)} is damaged: {cause}"
        return SykliError("damaged-production", message, hint)


def now_ms() -> int:
    return time.time_ns() // 1_000_000


def _names(folder: str) -> list[str]:
    """The entries of a folder, less half-written files and those that file browsers leave."""
    with suppress(FileNotFoundError):
        return [n for n in os.listdir(folder) if not (n.endswith(".tmp") or n.startswith("."))]
    return []
