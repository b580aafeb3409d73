"""What a task has done to each path, and what was there when it first came to it.

Every call is seen before the kernel carries it out, so a look here finds what the task will.
Paths are bytes. A real path has no link in its folders, and the root is the empty one.
"""

import os
import stat

# The bits of `sykli_core.Access`.
STAT, READ, EXECUTE, LIST, REPLACE, MODIFY, APPEND, REMOVE, PRIVATE = (1 << n for n in range(9))
WRITES = REPLACE | MODIFY | APPEND | REMOVE
_LINK_LIMIT = 40
_ODD_NAMES = frozenset((b"", b".", b".."))
_VIRTUAL = (b"/proc/", b"/sys/", b"/dev/")


def status_of(path: bytes) -> os.stat_result | None:
    try:
        return os.lstat(path or b"/")
    except OSError:
        return None


def is_virtual(path: bytes) -> bool:
    return path.startswith(_VIRTUAL) and not path.startswith(b"/dev/shm")


class Journal:
    def __init__(self) -> None:
        self.accesses: dict[bytes, int] = {}
        self.before: dict[bytes, tuple[int, int, int, int, int]] = {}
        #: The entries of each folder when it was first listed. A folder's name ends in a slash.
        self.listings: dict[bytes, list[bytes]] = {}
        #: Paths that were there at one look and not at another, whoever changed them.
        self.unsteady: set[bytes] = set()
        #: Questions that are on record, and whether anything was there. If so, they need no second
        #: look. If not, they need one only once something is there.
        self.settled: dict[object, bool] = {}
        self._folders: dict[bytes, bytes] = {b"": b""}
        self._reopened: set[bytes] = set()
        #: For each folder that was missing, the paths that were sought below it.
        self._sought: dict[bytes, set[bytes]] = {}

    def resolve(
        self, path: bytes, *, follow: bool, is_look: bool = False, depth: int = 0
    ) -> tuple[bytes | None, os.stat_result | None]:
        """The real path and its status, noting the links on the way. None if there is no way.

        For a call that `is_look` and makes nothing, an empty folder is as good as a missing one.
        """
        parent, _, name = path.rpartition(b"/")
        folder = self._folders.get(parent)
        if folder is None and (folder := self._enter(parent, name * is_look, depth)) is None:
            return None, None
        if name in (b"", b".", b".."):
            self.note(folder, status_of(folder), STAT)
            real = folder.rpartition(b"/")[0] if name == b".." else folder
        elif is_virtual(real := b"%s/%s" % (folder, name)):
            return None, None
        status = status_of(real)
        if follow and status and stat.S_ISLNK(status.st_mode) and depth < _LINK_LIMIT:
            self.note(real, status, READ)
            target = os.path.join(folder + b"/", os.readlink(real))
            return self.resolve(target, follow=True, is_look=is_look, depth=depth + 1)
        return real, status

    def _enter(self, path: bytes, sought: bytes, depth: int) -> bytes | None:
        # Not recursive, since a path can be 2,000 folders deep.
        missing = [path]
        while (above := missing[-1].rpartition(b"/")[0]) not in self._folders:
            missing.append(above)
        for each in reversed(missing):
            real, status = self.resolve(each, follow=True, depth=depth)
            if real is None:
                return None
            if not (status and stat.S_ISDIR(status.st_mode)):
                rest = b"%s/%s" % (path[len(each) :], sought)
                if status or real in self.accesses or _ODD_NAMES & {*rest.split(b"/")[1:]}:
                    self.note(real, status, STAT)
                else:
                    self._sought.setdefault(real, set()).add(real + rest)
                return None
            self._folders[each] = real
        return real

    def note_sought(self) -> None:
        """Call before a report. A folder that is itself on record as missing says it all."""
        for folder, paths in self._sought.items():
            if folder not in self.accesses or folder in self.before:
                for path in paths:
                    self.note(path, None, STAT)

    def note(self, real: bytes, status: os.stat_result | None, access: int) -> None:
        known = self.accesses.get(real)
        if known is None:
            self.accesses[real] = access
            if status:
                times = status.st_ctime_ns, status.st_mtime_ns
                self.before[real] = *times, status.st_size, status.st_ino, status.st_mode
            return
        if not known & WRITES and bool(status) != (real in self.before):
            self.unsteady.add(real)
        if known & (REPLACE | REMOVE):  # What it reads from now on is its own work.
            access &= ~(READ | MODIFY | APPEND)
        self.accesses[real] = known | access

    def write(self, real: bytes, status: os.stat_result | None, access: int) -> None:
        if not status:
            folder = real.rpartition(b"/")[0]
            self.note(folder, status_of(folder), STAT)
        elif stat.S_ISLNK(status.st_mode):
            self.forget_routes()
        self.note(real, status, access)

    def move(self, source: bytes, status: os.stat_result, target: bytes) -> None:
        """`source` and all that is in it are about to become `target`."""
        pending = [(source, status, target)]
        for old, found, new in pending:
            is_folder = stat.S_ISDIR(found.st_mode)
            self.write(old, found, REMOVE if is_folder else READ | REMOVE)
            self.write(new, status_of(new), REPLACE)
            if is_folder:
                self.forget_routes()
                self.list_folder(old)
                with os.scandir(old) as entries:
                    pending += (
                        (each.path, each.stat(follow_symlinks=False), b"%s/%s" % (new, each.name))
                        for each in entries
                    )

    def open_folder(self, real: bytes) -> None:
        self._reopened.add(real)

    def list_folder(self, real: bytes) -> None:
        # One listing takes several calls.
        if real in self.listings and real not in self._reopened:
            return
        self._reopened.discard(real)
        try:
            with os.scandir(real or b"/") as entries:
                names = [each.name + b"/" * each.is_dir(follow_symlinks=False) for each in entries]
        except FileNotFoundError:  # Someone else has just removed it, as two pytests may.
            self.note(real, None, STAT)
            self.unsteady.add(real)
            return
        self.note(real, status_of(real), LIST)
        if (first := self.listings.setdefault(real, names)) != names:
            self.unsteady.update(b"%s/%s" % (real, n.rstrip(b"/")) for n in {*first} ^ {*names})

    def forget_routes(self) -> None:
        """A link or a folder is about to change, so paths may lead elsewhere."""
        self._folders = {b"": b""}
        self.settled.clear()
