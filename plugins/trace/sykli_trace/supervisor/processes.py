"""Looks into a process that is waiting in a system call. It is named by its thread's id."""

import os
import sys

assert sys.platform == "linux"

from .syscalls import AT_FDCWD

_PATH_MAX = 4096
_OPEN_LIMIT = 200


class _Programs(dict[int, bytes]):
    def __missing__(self, thread: int) -> bytes:
        self[thread] = name = os.readlink(b"/proc/%d/exe" % thread).rpartition(b"/")[2]
        return name


class Processes:
    def __init__(self) -> None:
        self._memory: dict[int, int] = {}
        #: The file name of the program that each thread runs.
        self.programs = _Programs()

    def read(self, thread: int, address: int, size: int) -> bytes:
        # A descriptor that was opened before the process executed another program reads nothing.
        if thread in self._memory and (data := os.pread(self._memory[thread], size, address)):
            return data
        self.forget(thread)
        if len(self._memory) >= _OPEN_LIMIT:
            self.forget(next(iter(self._memory)))
        self._memory[thread] = os.open(f"/proc/{thread}/mem", os.O_RDONLY)
        return os.pread(self._memory[thread], size, address)

    def text(self, thread: int, address: int) -> bytes:
        if address and thread in self._memory:
            text, end, _ = os.pread(self._memory[thread], 256, address).partition(b"\0")
            if end:
                return text
        return self.read(thread, address, _PATH_MAX).partition(b"\0")[0] if address else b""

    def place(self, thread: int, descriptor: int) -> bytes:
        """The path of an open file or of the working folder; empty if it has none."""
        descriptor = (descriptor + 0x80000000 & 0xFFFFFFFF) - 0x80000000
        link = b"cwd" if descriptor == AT_FDCWD else b"fd/%d" % descriptor
        return self.target(thread, link)

    def target(self, thread: int, link: bytes) -> bytes:
        try:
            path = os.readlink(b"/proc/%d/%s" % (thread, link))
        except FileNotFoundError:
            return b""
        return path if path[:1] == b"/" else b""

    def status(self, thread: int, field: bytes) -> list[int]:
        with open(f"/proc/{thread}/status", "rb") as file:
            line = file.read().partition(b"\n%s:" % field)[2].partition(b"\n")[0]
        return list(map(int, line.split()))

    def is_alive(self, thread: int) -> bool:
        # The link goes as soon as a dying process lets go of its files.
        try:
            return bool(self.target(thread, b"cwd"))
        except OSError as error:
            return isinstance(error, PermissionError)

    def forget(self, thread: int) -> None:
        """It has ended, or is about to run another program."""
        self.programs.pop(thread, None)
        if thread in self._memory:
            os.close(self._memory.pop(thread))

    def close(self) -> None:
        for thread in list(self._memory):
            self.forget(thread)
