"""The supervisor's loop. It serves one job at a time, and any number in a row.

A seccomp filter stops each call that concerns files. On x86-64 it comes here as a notification,
and ptrace is needed only for signals. Elsewhere each one is a ptrace stop, which is slower.
"""

import _signal  # type: ignore[import-not-found]  # `signal` would import `enum`.
import _socket
import errno
import fcntl
import os
import select
import struct
import sys
import time

assert sys.platform == "linux"

from . import kernel
from .channel import receive, send
from .decoder import Decoder
from .launcher import launch_commands, take_filter
from .syscalls import IS_X86, NUMBER_OF

_RECEIVE, _ANSWER, _SET_FLAGS = 0xC0502100, 0xC0182101, 0x40082104
#: Follow forks, vforks, clones and execs; stop for the filter; kill them if this process dies.
_OPTIONS = 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_EVENT_EXEC, _EVENT_SECCOMP, _EVENT_STOP = 4, 7, 128
_EVENTS_OF_BIRTH = (1, 2, 3)
_ALL_CHILDREN = 0x40000000
_ERESTARTSYS, _ERESTARTNOINTR = -512, -513
_RAX_OFFSET, _RING_RESERVED_OFFSET = 80, 32
_IO_URING_SETUP = NUMBER_OF["io_uring_setup"]
_WATCHED = frozenset(NUMBER_OF.values())
#: How long killed processes get to go. Any that is left is a daemon.
_DYING_SECONDS = 0.05

_NOTIFICATION, _RESPONSE = struct.Struct("QI4xiI8x6Q"), struct.Struct("QqiI")
_BLANK, _CONTINUE = bytes(_NOTIFICATION.size), 1
_SYSCALL_INFO = struct.Struct("4xI16xQ6Q")
#: rax, rsi, rdi and orig_rax.
_REGISTERS = struct.Struct("80xq16xQQq")


class Supervisor:
    def __init__(self, channel: _socket.socket, listeners: list[int]):
        self._channel: _socket.socket | None = channel
        self._listener = listeners[0] if listeners else -1
        _signal.pthread_sigmask(_signal.SIG_BLOCK, [_signal.SIGCHLD])
        self._signals = kernel.signal_descriptor(_signal.SIGCHLD)
        self._poll = select.poll()
        for descriptor in (self._signals, channel.fileno(), *listeners):
            self._poll.register(descriptor, select.POLLIN)
        for listener in listeners:
            try:  # noqa: SIM105  # Hand the core straight over. Linux has this since 6.6.
                fcntl.ioctl(listener, _SET_FLAGS, 1)
            except OSError:
                pass
        self._decoder = Decoder()
        #: The job's threads. The news of one's end can come before that of its start.
        self._started: set[int] = set()
        self._ended: set[int] = set()
        self._is_needed = True
        #: For each thread, the call that it was last let into, if that can wait for long.
        self._blocking: dict[int, tuple[int, int, int]] = {}

    def serve(self) -> None:
        """Returns once every process that has the filter has gone. The launcher goes with sykli."""
        self._follow_processes()
        while self._is_needed:
            self._attend(None)

    def _attend(self, milliseconds: int | None) -> None:
        """Answer calls until something else has happened, or for one round if time is limited."""
        poll, ioctl, listener = self._poll.poll, fcntl.ioctl, self._listener
        a_call, decoder, blocking = (listener, select.POLLIN), self._decoder, self._blocking
        # `ioctl` is slower with bytes, and the kernel wants a request's buffer zeroed.
        request, response = bytearray(_BLANK), bytearray(_RESPONSE.size)
        while a_call in (events := poll(milliseconds)):
            request[:] = _BLANK
            try:
                ioctl(listener, _RECEIVE, request)
                fields = _NOTIFICATION.unpack(request)
                ticket, thread, number, architecture = fields[:4]
                if self._channel:
                    decoder.decode(thread, architecture, number, fields[4:])
                if decoder.may_block:
                    blocking[thread] = number, fields[4], fields[5]
                elif blocking:
                    blocking.pop(thread, None)
                if number == _IO_URING_SETUP:
                    _RESPONSE.pack_into(response, 0, ticket, 0, -errno.ENOSYS, 0)
                else:
                    _RESPONSE.pack_into(response, 0, ticket, 0, 0, _CONTINUE)
                ioctl(listener, _ANSWER, response)
            except (FileNotFoundError, InterruptedError):
                pass  # A signal has taken the call back.
            if milliseconds or len(events) > 1:
                break
        for descriptor, event in events:
            if descriptor == self._signals:
                os.read(descriptor, 1024)
                self._follow_processes()
            elif self._channel and descriptor == self._channel.fileno():
                return self._obey(self._channel)
            elif not event & select.POLLIN:
                self._poll.unregister(descriptor)
        return None

    def _obey(self, channel: _socket.socket) -> None:
        """sykli asks for a report when a job has ended, or for a peek before that."""
        self._poll.unregister(channel.fileno())
        try:
            if receive(channel)[0] == "peek":
                send(channel, self._decoder.report())
                self._poll.register(channel.fileno(), select.POLLIN)
                return
            limit = time.monotonic() + _DYING_SECONDS
            while (has_daemon := not self._started <= self._ended) and time.monotonic() < limit:
                self._attend(5)
            send(channel, (self._decoder.report(), has_daemon))
        except (EOFError, OSError):
            has_daemon = True
        self._decoder, self._started, self._ended = Decoder(), set(), set()
        if has_daemon:  # Without this process its calls would all fail. It takes no further job.
            channel.close()
            self._channel = None
        else:
            self._poll.register(channel.fileno(), select.POLLIN)

    def _follow_processes(self) -> None:
        while True:
            try:
                thread, status = os.waitpid(-1, _ALL_CHILDREN | os.WNOHANG)
                if not thread:
                    return
                if os.WIFSTOPPED(status):
                    self._resume(thread, status >> 16, os.WSTOPSIG(status))
                else:
                    self._note_end(thread)
            except ChildProcessError:
                self._is_needed = False
                return
            except ProcessLookupError:
                continue  # It was killed while it was stopped.

    def _resume(self, thread: int, event: int, signal: int) -> None:
        if event == _EVENT_SECCOMP:
            info = kernel.ptrace_read(kernel.GET_SYSCALL_INFO, thread)
            architecture, number, *arguments = _SYSCALL_INFO.unpack_from(info)
            if self._channel:
                self._decoder.decode(thread, architecture, number, arguments)
            if number == _IO_URING_SETUP and arguments[1]:
                # The kernel refuses parameters whose reserved field is set.
                kernel.ptrace(kernel.POKE_DATA, thread, arguments[1] + _RING_RESERVED_OFFSET, 1)
        elif event == _EVENT_EXEC:
            self._decoder.processes.forget(thread)
            # A thread that executes a program takes its leader's id, and its own is not heard of.
            if (former := kernel.event_message(thread)) != thread:
                self._note_end(former)
        elif event in _EVENTS_OF_BIRTH and self._channel:
            self._started.add(kernel.event_message(thread))
        elif self._listener >= 0 and (not event or event == _EVENT_STOP):
            self._restart_call(thread)
        is_suspended = event == _EVENT_STOP and signal != _signal.SIGTRAP
        request = kernel.LISTEN if is_suspended else kernel.CONTINUE
        kernel.ptrace(request, thread, 0, 0 if event else signal)

    def _restart_call(self, thread: int) -> None:
        """If a signal cut short a call's wait for its answer, it must not fail with EINTR."""
        registers = kernel.ptrace_read(kernel.GET_REGISTERS, thread)
        result, second, first, number = _REGISTERS.unpack_from(registers)
        is_waiting = number in _WATCHED and self._blocking.get(thread) != (number, first, second)
        if result == _ERESTARTSYS and is_waiting:
            kernel.ptrace(kernel.POKE_USER, thread, _RAX_OFFSET, _ERESTARTNOINTR)

    def _note_end(self, thread: int) -> None:
        self._decoder.processes.forget(thread)
        self._blocking.pop(thread, None)
        if self._channel:
            self._ended.add(thread)


def main(reports: str, commands: str, mechanism: str) -> None:
    channel, orders = (_socket.socket(fileno=int(each)) for each in (reports, commands))
    ours, theirs = _socket.socketpair()
    if not (launcher := os.fork()):
        try:
            for each in (channel, ours):
                each.close()
            os.set_inheritable(orders.fileno(), False)
            receive(theirs)
            send(theirs, None, listeners := take_filter(notified=IS_X86 and mechanism == "seccomp"))
            for descriptor in (theirs.detach(), *listeners):
                os.close(descriptor)
            launch_commands(orders)
        finally:
            os._exit(0)
    for each in (orders, theirs):
        each.close()
    try:
        kernel.ptrace(kernel.SEIZE, launcher, 0, _OPTIONS)
        send(ours, None)
        supervisor = Supervisor(channel, receive(ours)[1])
    except (OSError, EOFError) as error:
        send(channel, getattr(error, "strerror", "it refuses the seccomp filter"))
    else:
        send(channel, "")
        supervisor.serve()
    os._exit(0)
