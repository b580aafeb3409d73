"""The object store, with its failures put into words."""

import os
import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from datetime import timedelta
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from sykli_core import Site, SykliError

from . import S3Settings

if TYPE_CHECKING:
    from obstore.store import ObjectStore

_SCHEMES = ("s3", "gs", "az", "abfs", "abfss", "file")
_CHUNK_BYTES = 1 << 18
# A run stops waiting long before these. They only end the requests that it has left behind.
_CLIENT = {"allow_http": True, "connect_timeout": "5s", "read_timeout": "120s", "timeout": "3600s"}
_RETRIES = {
    "max_retries": 2,
    "retry_timeout": timedelta(seconds=10),
    "backoff": {
        "init_backoff": timedelta(seconds=0.1),
        "max_backoff": timedelta(seconds=0.4),
        "base": 2,
    },
}


class Bucket:
    """Making one costs nothing, and every method may block: call them off the main thread."""

    def __init__(self, site: Site, settings: S3Settings):
        self._settings, self._url = settings, settings.url
        scheme, is_url, _ = settings.url.partition("://")
        if not is_url:
            folder = os.path.join(site.root, os.path.expanduser(settings.url))
            self._url = Path(os.path.abspath(folder)).as_uri()
        elif scheme not in _SCHEMES:
            hint = "write s3://BUCKET, gs://BUCKET, az://CONTAINER or a folder; a server's address"
            raise SykliError(
                "invalid-settings",
                f"the s3 cache's url cannot start with {scheme}://",
                f"{hint} goes in `options.endpoint` or AWS_ENDPOINT",
            )
        self._store: ObjectStore | None = None
        self._lock = threading.Lock()

    def read(self, key: str) -> Iterator[bytes] | None:
        with self._using() as store:
            try:
                return self._chunks(store.get(_name(key)).stream(_CHUNK_BYTES))
            except FileNotFoundError as error:
                if re.search("<Code>(NoSuchBucket|ContainerNotFound)<", str(error)):
                    raise
                return None

    def write(self, key: str, content: IO[bytes]) -> None:
        with self._using() as store:
            # Few parts at once, so that on a modest link one of them is always about to end.
            store.put(_name(key), content, max_concurrency=2)

    def delete(self, key: str) -> None:
        with self._using() as store, suppress(FileNotFoundError):
            store.delete(_name(key))

    def _chunks(self, stream: Iterator[bytes]) -> Iterator[bytes]:
        with self._using():
            yield from stream

    @contextmanager
    def _using(self) -> Iterator["ObjectStore"]:
        from obstore.exceptions import BaseError
        from obstore.store import from_url

        try:
            with self._lock:
                if self._store is None:
                    arguments: dict[str, Any] = (
                        {"mkdir": self._settings.write}
                        if self._url.startswith("file:")
                        else {
                            "config": self._settings.options,
                            "client_options": _CLIENT,
                            "retry_config": _RETRIES,
                        }
                    )
                    self._store = from_url(self._url, **arguments)
            yield self._store
        except (BaseError, OSError, ValueError) as error:
            hint = "check the [s3] settings and the credentials"
            raise SykliError("store-error", _cause(str(error)), hint) from None


def _name(key: str) -> str:
    return f"v1/{key}.zst"


def _cause(report: str) -> str:
    """The gist of obstore's report. A reply's body and a URL's query can hold credentials."""
    gist = re.sub(r"\?\S+|(?<=://)[^/\s]*@", "", re.split("[\n<{]", report)[0]).rstrip(": ")
    # Neither the object's name nor the account of its retries helps anyone.
    gist = re.sub(r"^Generic \w+ error: |/v1/\w+\.zst in .*?(?= - )", "", gist)
    gist = gist.replace("Unable to canonicalize filesystem root:", "cannot open the folder")
    code = re.search(r"<Code>(\w+)<", report)
    return f"{gist}: {code[1]}" if code else gist
