"""Works out what each system call means for files. Both ways of stopping a call come here."""

import _socket
import errno
import os
import stat
import sys

assert sys.platform == "linux"

from . import journal
from .journal import APPEND, EXECUTE, MODIFY, PRIVATE, READ, REMOVE, REPLACE, STAT, Journal
from .network import Network
from .processes import Processes
from .syscalls import ARCHITECTURE, AT_FDCWD, AT_SYMLINK_FOLLOW, AT_SYMLINK_NOFOLLOW, NUMBER_OF

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Sequence
    from typing import TypeVar

    T = TypeVar("T")

_OWN_LINKS = (b"/proc/self/", b"/proc/thread-self/", b"/dev/fd/")
_RENAME_EXCHANGE = 2
_INTERPRETER_LIMIT = 4
#: Programs that try io_uring and do without it when refused. So does any that loads libuv.
_FALLING_BACK = (b"node", b"nodejs", b"bun", b"deno", b"cmake", b"ctest")


class Decoder:
    """Most methods get the calling thread, then a folder's descriptor and a path's address."""

    def __init__(self) -> None:
        self.journal, self.processes = Journal(), Processes()
        self._network = Network(self.processes)
        self._programs: set[bytes] = set()
        self._checked: dict[bytes, set[bytes]] = {}
        self._listed: dict[bytes, set[bytes]] = {}
        self._gap: str | None = None
        self._obstacle: str | None = None
        self._refusal: str | None = None
        #: Whether the last call may wait for as long as another process likes.
        self.may_block = False

    def decode(self, thread: int, architecture: int, number: int, a: "Sequence[int]") -> None:
        self.may_block = False
        try:
            if architecture == ARCHITECTURE and number in _LOOKUPS:
                # Nine calls in ten come this way, and most repeat a question. The task is waiting.
                answer, place, flags_place, flags = _LOOKUPS[number]
                path = self.processes.text(thread, a[place])
                if path[:1] != b"/" or path.startswith(_OWN_LINKS):
                    path = self.absolute(thread, a[0] if place else AT_FDCWD, path)
                if flags_place:
                    flags = a[flags_place]
                question = answer, path, flags, self.processes.programs[thread]
                if (was_there := self.journal.settled.get(question)) or not path:
                    return
                if was_there is False and not os.access(path, os.F_OK, follow_symlinks=False):
                    return
                if (is_there := answer(self, thread, path, flags)) is not None:
                    self.journal.settled[question] = is_there
            elif architecture == ARCHITECTURE and number in _HANDLERS:
                _HANDLERS[number](self, thread, a)
            else:
                self.miss("it ran a program for another architecture")
        except (OSError, OverflowError, ValueError) as error:
            # A call with a bad address fails, and one whose thread has gone was never made.
            is_void = getattr(error, "errno", errno.EIO) in (errno.EIO, errno.ESRCH, errno.EBADF)
            if not is_void and self.processes.is_alive(thread):
                self.miss(f"one of its system calls could not be read ({error})")

    def report(self) -> dict[str, object]:
        """The fields of a `sykli_core.Observation`."""
        self.processes.close()
        seen, text = self.journal, os.fsdecode
        seen.note_sought()
        return {
            "accesses": {text(path): access for path, access in seen.accesses.items()},
            "before": {text(path): status for path, status in seen.before.items()},
            "listings": {text(path): [*map(text, each)] for path, each in seen.listings.items()},
            "unsteady": {*map(text, seen.unsteady)},
            "programs": {*map(text, self._programs)},
            "checked": {text(name): {*map(text, each)} for name, each in self._checked.items()},
            "listed": {text(name): {*map(text, each)} for name, each in self._listed.items()},
            "connections": sorted(self._network.other_machines),
            "servers": sorted(self._network.local_servers),
            "listens": self._network.listens,
            "gap": self._gap,
            "obstacle": self._obstacle,
            "refusal": self._refusal,
        }

    def miss(self, cause: str) -> None:
        self._gap = self._gap or cause

    def obstruct(self, cause: str) -> None:
        self._obstacle = self._obstacle or cause

    def path(self, thread: int, folder: int, address: int) -> bytes:
        return self.absolute(thread, folder, self.processes.text(thread, address))

    def absolute(self, thread: int, folder: int, path: bytes) -> bytes:
        """The absolute path that a call names; empty if it is a pipe or the like."""
        if path[:1] != b"/":
            place = self.processes.place(thread, folder)
            return b"%s/%s" % (place, path) if place and path else place
        if path.startswith(_OWN_LINKS):
            parts = path.split(b"/")[2 if path.startswith(b"/dev") else 3 :]
            size = 2 if parts[0] == b"fd" else 1
            if parts[0] in (b"fd", b"cwd", b"root") and len(parts) > size:
                place = self.processes.target(thread, b"/".join(parts[:size]))
                return place and b"/".join([place, *parts[size:]])
        return path

    def find(
        self, thread: int, folder: int, address: int, *, follow: bool
    ) -> tuple[bytes | None, os.stat_result | None]:
        """What a call needs to be there already."""
        path = self.path(thread, folder, address)
        return self.journal.resolve(path, follow=follow, is_look=True) if path else (None, None)

    def find_entry(
        self, thread: int, folder: int, address: int
    ) -> tuple[bytes | None, os.stat_result | None]:
        """What a call is about to make or replace. A slash may end its name, as in `mkdir a/`."""
        path = self.path(thread, folder, address).rstrip(b"/")
        return self.journal.resolve(path, follow=False) if path else (None, None)

    def look(self, thread: int, path: bytes, flags: int) -> bool:
        """Returns whether anything is there."""
        follow = not flags & AT_SYMLINK_NOFOLLOW
        real, status = self.journal.resolve(path, follow=follow, is_look=True)
        if real is not None:
            self.journal.note(real, status, STAT)
            if status and stat.S_ISREG(status.st_mode):
                self._checked.setdefault(self.processes.programs[thread], set()).add(real)
        return bool(status)

    def open(self, thread: int, path: bytes, flags: int) -> bool | None:
        """Returns whether anything is there; or None if the same call may mean more next time."""
        is_exclusive = flags & os.O_CREAT and flags & os.O_EXCL
        follow = not (flags & os.O_NOFOLLOW or is_exclusive)
        real, status = self.journal.resolve(path, follow=follow, is_look=not flags & os.O_CREAT)
        if not (status or flags & os.O_CREAT):
            if real is not None:
                self.journal.note(real, None, STAT)
            return False
        if real is None:
            return None
        if not status:
            made = REPLACE | (PRIVATE if is_exclusive else 0)
            self.journal.write(real, None, made | (APPEND if flags & os.O_APPEND else 0))
        elif not stat.S_ISREG(status.st_mode) or is_exclusive or flags & os.O_PATH:
            self.may_block = stat.S_ISFIFO(status.st_mode)
            self.journal.open_folder(real)
            self.journal.note(real, status, STAT)
        elif flags & os.O_TRUNC:
            self.journal.note(real, status, REPLACE)
        elif flags & os.O_WRONLY:
            self.journal.note(real, status, APPEND if flags & os.O_APPEND else MODIFY)
        else:
            self.journal.note(real, status, READ | (MODIFY if flags & os.O_RDWR else 0))
            return True
        return None

    def open_how(self, thread: int, folder: int, address: int, how: int) -> None:
        data = self.processes.read(thread, how, 24)
        if int.from_bytes(data[16:], sys.byteorder) & 0x10:  # RESOLVE_IN_ROOT
            self.miss("it changed its root folder")
        if path := self.path(thread, folder, address):
            self.open(thread, path, int.from_bytes(data[:8], sys.byteorder))

    def list_folder(self, thread: int, descriptor: int) -> None:
        path = self.processes.place(thread, descriptor)
        if path and not journal.is_virtual(path + b"/") and os.path.isdir(path):
            self.journal.list_folder(path := path.rstrip(b"/"))
            self._listed.setdefault(self.processes.programs[thread], set()).add(path)

    def execute(self, thread: int, folder: int, address: int) -> None:
        path = self.path(thread, folder, address)
        # The kernel opens a script's interpreter without a system call.
        for _ in range(_INTERPRETER_LIMIT):
            if not path or (path, EXECUTE) in self.journal.settled:
                break
            real, status = self.journal.resolve(path, follow=True)
            if real is None:
                break
            if not (status and stat.S_ISREG(status.st_mode) and status.st_mode & 0o111):
                self.journal.note(real, status, STAT)
                break
            self.journal.note(real, status, READ | EXECUTE)
            self._programs.update(each.rpartition(b"/")[2] for each in (path, real))
            if self._gains_privileges(thread, real, status):
                self.obstruct(f"it ran {os.fsdecode(real)}, which needs privileges")
            elif not self.journal.accesses[real] & journal.WRITES:
                self.journal.settled[path, EXECUTE] = True
            if (path := _interpreter(real))[:1] not in (b"", b"/"):
                path = b"%s/%s" % (self.processes.place(thread, AT_FDCWD), path)
        self.processes.forget(thread)

    def _gains_privileges(self, thread: int, path: bytes, status: os.stat_result) -> bool:
        if not status.st_mode & (stat.S_ISUID | stat.S_ISGID):
            return bool(os.geteuid()) and "security.capability" in os.listxattr(path)
        return self.processes.status(thread, b"Uid")[1] != 0

    def create(self, thread: int, folder: int, address: int, mode: int = 0o777) -> None:
        real, status = self.find_entry(thread, folder, address)
        if real is not None and status:
            self.journal.note(real, status, STAT)
        elif real is not None:
            self.journal.write(real, None, REPLACE | (0 if mode & 0o077 else PRIVATE))

    def symlink(self, thread: int, folder: int, address: int) -> None:
        self.create(thread, folder, address)
        self.journal.forget_routes()

    def change(self, thread: int, folder: int, address: int, flags: int = 0) -> None:
        real, status = self.find(thread, folder, address, follow=not flags & AT_SYMLINK_NOFOLLOW)
        if real is not None:
            is_file = status and not stat.S_ISDIR(status.st_mode)
            self.journal.note(real, status, MODIFY if is_file else STAT)

    def remove(self, thread: int, folder: int, address: int) -> None:
        real, status = self.find(thread, folder, address, follow=False)
        if real is not None:
            self.journal.write(real, status, REMOVE if status else STAT)

    def link(self, thread: int, a: "Sequence[int]", flags: int = 0) -> None:
        real, status = self.find(thread, a[0], a[1], follow=bool(flags & AT_SYMLINK_FOLLOW))
        if real is not None:
            # It gets a new ctime, and can be written through its new name.
            self.journal.write(real, status, READ | MODIFY if status else STAT)
        self.create(thread, a[2], a[3])

    def rename(self, thread: int, a: "Sequence[int]", flags: int = 0) -> None:
        source, status = self.find(thread, a[0], a[1], follow=False)
        target, replaced = self.find_entry(thread, a[2], a[3])
        if source is not None and target is not None and status:
            if flags & _RENAME_EXCHANGE and replaced:
                self.journal.move(target, replaced, source)
            self.journal.move(source, status, target)
        elif source is not None:
            self.journal.note(source, status, STAT)

    def socket(self, thread: int, a: "Sequence[int]", *, binds: bool) -> None:
        address = self.processes.read(thread, a[1], min(max(a[2] & 0xFFFFFFFF, 2), 128))
        family, name = int.from_bytes(address[:2], sys.byteorder), address[2:]
        self.may_block = not binds
        if family in (_socket.AF_INET, _socket.AF_INET6) and not binds:
            self._network.connect(thread, a[0] & 0xFFFFFFFF, family, address)
        if family != _socket.AF_UNIX or not name:
            return
        if name[0]:  # Else it is an abstract name, and no file.
            path = os.path.join(self.processes.place(thread, AT_FDCWD), name.partition(b"\0")[0])
            real, status = self.journal.resolve(path, follow=True)
            if real is None or not (binds or status):
                return
            name = real
            if binds:
                self.journal.write(real, status, REPLACE | PRIVATE)
        (self._network.bind if binds else self._network.connect_to_name)(name)

    def listen(self, thread: int, descriptor: int) -> None:
        self._network.listen(thread, descriptor & 0xFFFFFFFF)

    def set_up_io_uring(self, thread: int) -> None:
        """The caller refuses the call, since a ring would open files unseen."""
        if self.processes.programs[thread] not in _FALLING_BACK:
            with open(f"/proc/{thread}/maps", "rb") as file:
                if b"libuv" not in file.read():
                    self._refusal = "it uses io_uring"


def _interpreter(path: bytes) -> bytes:
    if not os.access(path, os.R_OK):
        return b""
    with open(path, "rb", buffering=0) as file:
        line = file.read(256).partition(b"\n")[0]
    return b"".join(line[2:].split()[:1]) if line.startswith(b"#!") else b""


def _by_number(table: "dict[str, T]") -> "dict[int, T]":
    return {
        NUMBER_OF[name]: entry
        for names, entry in table.items()
        for name in names.split()
        if name in NUMBER_OF
    }


_HERE, _NO_FOLLOW = AT_FDCWD, AT_SYMLINK_NOFOLLOW
_CREAT = os.O_CREAT | os.O_WRONLY | os.O_TRUNC
#: Calls that only name a path: what answers them, which arguments hold the path and the flags,
#: and the flags of a call that takes none. A folder's descriptor comes before the path, if at all.
_LOOKUPS = _by_number(
    {
        "open": (Decoder.open, 0, 1, 0),
        "creat": (Decoder.open, 0, 0, _CREAT),
        "openat": (Decoder.open, 1, 2, 0),
        "stat access chdir statfs": (Decoder.look, 0, 0, 0),
        "lstat readlink": (Decoder.look, 0, 0, _NO_FOLLOW),
        "newfstatat faccessat2": (Decoder.look, 1, 3, 0),
        "statx": (Decoder.look, 1, 2, 0),
        "faccessat": (Decoder.look, 1, 0, 0),
        "readlinkat": (Decoder.look, 1, 0, _NO_FOLLOW),
    }
)
#: The other calls with their handlers, which get the decoder, the thread and the call's arguments.
_CALLS: "dict[str, Callable[[Decoder, int, Sequence[int]], None]]" = {
    "openat2": lambda d, t, a: d.open_how(t, a[0], a[1], a[2]),
    "getdents getdents64": lambda d, t, a: d.list_folder(t, a[0]),
    "execve": lambda d, t, a: d.execute(t, _HERE, a[0]),
    "execveat": lambda d, t, a: d.execute(t, a[0], a[1]),
    "mkdir mknod": lambda d, t, a: d.create(t, _HERE, a[0], a[1]),
    "mkdirat mknodat": lambda d, t, a: d.create(t, a[0], a[1], a[2]),
    "symlink": lambda d, t, a: d.symlink(t, _HERE, a[1]),
    "symlinkat": lambda d, t, a: d.symlink(t, a[1], a[2]),
    "unlink rmdir": lambda d, t, a: d.remove(t, _HERE, a[0]),
    "unlinkat": lambda d, t, a: d.remove(t, a[0], a[1]),
    "rename": lambda d, t, a: d.rename(t, (_HERE, a[0], _HERE, a[1])),
    "renameat": lambda d, t, a: d.rename(t, a),
    "renameat2": lambda d, t, a: d.rename(t, a, a[4]),
    "link": lambda d, t, a: d.link(t, (_HERE, a[0], _HERE, a[1])),
    "linkat": lambda d, t, a: d.link(t, a, a[4]),
    "truncate chmod chown utime utimes setxattr": lambda d, t, a: d.change(t, _HERE, a[0]),
    "lchown lsetxattr": lambda d, t, a: d.change(t, _HERE, a[0], _NO_FOLLOW),
    "fchmod fchown": lambda d, t, a: d.change(t, a[0], 0),
    "fchmodat futimesat": lambda d, t, a: d.change(t, a[0], a[1]),
    "fchmodat2 utimensat": lambda d, t, a: d.change(t, a[0], a[1], a[3]),
    "fchownat": lambda d, t, a: d.change(t, a[0], a[1], a[4]),
    "connect": lambda d, t, a: d.socket(t, a, binds=False),
    "bind": lambda d, t, a: d.socket(t, a, binds=True),
    "listen": lambda d, t, a: d.listen(t, a[0]),
    "io_uring_setup": lambda d, t, a: d.set_up_io_uring(t),
    "ptrace clone seccomp": lambda d, t, a: d.obstruct("it traces processes itself"),
    "chroot pivot_root mount move_mount setns open_by_handle_at": lambda d, t, a: d.miss(
        "it changed its root folder or its mounts"
    ),
}
_HANDLERS = _by_number(_CALLS)
