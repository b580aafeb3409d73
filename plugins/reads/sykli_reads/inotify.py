"""Watches opens and writes with Linux's inotify, which needs no privileges and slows no task."""

import os
import threading
from collections.abc import Iterable

from inotify_simple import INotify, flags, parse_events

from sykli_core import Activity, Observer

_OPEN, _READ, _OVERFLOW = map(int, (flags.OPEN, flags.CLOSE_NOWRITE, flags.Q_OVERFLOW))
_LISTING = int(flags.OPEN | flags.ISDIR)
_CHANGES = int(
    flags.MODIFY
    | flags.CLOSE_WRITE
    | flags.ATTRIB
    | flags.CREATE
    | flags.DELETE
    | flags.MOVED_FROM
    | flags.MOVED_TO
)
_MASK = _OPEN | _READ | _CHANGES | int(flags.ONLYDIR | flags.DONT_FOLLOW | flags.EXCL_UNLINK)
#: The kernel queues 16,384 events by default, which takes busy tasks longer than this to fill.
_PAUSE_SECONDS = 0.01
_BUFFER_BYTES = 1 << 16


class InotifyObserver(Observer):
    def __init__(self, root: str):
        self._root = root
        self._inotify = INotify(nonblocking=True)
        self._prefixes: dict[int, str] = {}
        self._chunks: list[bytes] = []
        self._lock = threading.Lock()
        self._closing = threading.Event()
        self._reader = threading.Thread(target=self._keep_reading, daemon=True)

    def watch(self, folders: Iterable[str]) -> None:
        for folder in folders:
            try:
                number = self._inotify.add_watch(f"{self._root}/{folder}", _MASK)
            except (FileNotFoundError, NotADirectoryError):
                continue
            self._prefixes[number] = f"{folder}/" if folder else ""

    def drain(self) -> Activity:
        # No task runs before the first drain, and until then sykli may still want to fork.
        if self._reader.ident is None:
            self._reader.start()
        self._read()
        with self._lock:
            chunks, self._chunks = self._chunks, []
        activity = Activity()
        for number, mask, _, name in parse_events(b"".join(chunks)) if chunks else ():
            if mask & _OVERFLOW:
                activity.incomplete = True
            elif mask == _LISTING:
                if not name and number in self._prefixes:  # With a name, its parent repeats it.
                    activity.listed.add(self._prefixes[number][:-1])
            elif name and number in self._prefixes:
                path = self._prefixes[number] + name
                if mask & _CHANGES:
                    activity.changed.add(path)
                elif mask == _OPEN:
                    activity.opened.append(path)
                elif mask == _READ:
                    activity.read.append(path)
        return activity

    def rest(self) -> None:
        self._closing.set()
        if self._reader.ident is not None:
            self._reader.join()

    def close(self) -> None:
        self.rest()
        # The kernel takes some 15 ms over this, which the receipt can be written in.
        threading.Thread(target=self._inotify.close).start()

    def _keep_reading(self) -> None:
        while not self._closing.wait(_PAUSE_SECONDS):
            self._read()

    def _read(self) -> None:
        with self._lock:
            try:
                while True:
                    self._chunks.append(os.read(self._inotify.fileno(), _BUFFER_BYTES))
            except BlockingIOError:
                pass
