"""The system calls that Python has no function for.

Builds that target an old C library, such as conda's and uv's, also lack `os.pidfd_open` and the
`setsid` of `os.posix_spawn`.
"""

import ctypes
import errno
import os
import struct
import sys

assert sys.platform == "linux"

from .syscalls import NUMBER_OF

POKE_DATA, POKE_USER, CONTINUE, GET_REGISTERS = 5, 6, 7, 12
SEIZE, LISTEN, GET_SYSCALL_INFO = 0x4206, 0x4208, 0x420E
_GET_EVENT_MESSAGE = 0x4201
_NO_NEW_PRIVILEGES, _SET_MODE_FILTER, _PIDFD_OPEN, _PIDFD_GETFD = 38, 1, 434, 438
_SPAWN_SETSIGDEF, _SPAWN_SETSID = 0x04, 0x80

_libc = ctypes.CDLL(None, use_errno=True)
_libc.ptrace.argtypes, _libc.ptrace.restype = [ctypes.c_long] * 4, ctypes.c_long
_libc.syscall.argtypes = [ctypes.c_long] * 4
_libc.prctl.argtypes = [ctypes.c_long] * 5
_buffer = ctypes.create_string_buffer(512)


def _checked(result: int) -> int:
    if result < 0:
        raise OSError(number := ctypes.get_errno(), os.strerror(number))
    return result


def ptrace(request: int, thread: int, address: int = 0, data: int = 0) -> None:
    _checked(_libc.ptrace(request, thread, address, data))


def ptrace_read(request: int, thread: int) -> bytes:
    """The answer to a request that fills a buffer."""
    ptrace(request, thread, len(_buffer), ctypes.addressof(_buffer))
    return _buffer.raw


def event_message(thread: int) -> int:
    """The id of the thread that an event is about."""
    return int(struct.unpack_from("Q", ptrace_read(_GET_EVENT_MESSAGE, thread))[0])


def install_filter(program: bytes, flags: int) -> int:
    """Put this process, and all that it starts, under a seccomp filter."""
    code = ctypes.create_string_buffer(program)
    header = ctypes.create_string_buffer(
        struct.pack("HP", len(program) // 8, ctypes.addressof(code))
    )
    _checked(_libc.prctl(_NO_NEW_PRIVILEGES, 1, 0, 0, 0))
    address = ctypes.addressof(header)
    return _checked(_libc.syscall(NUMBER_OF["seccomp"], _SET_MODE_FILTER, flags, address))


def copy_descriptor(process: int, descriptor: int) -> int:
    handle = _checked(_libc.syscall(_PIDFD_OPEN, process, 0, 0))
    try:
        return _checked(_libc.syscall(_PIDFD_GETFD, handle, descriptor, 0))
    finally:
        os.close(handle)


def _signal_set(*numbers: int) -> bytes:
    return struct.pack("Q120x", sum(1 << (number - 1) for number in numbers))


def signal_descriptor(number: int) -> int:
    """A descriptor that is ready while the signal, which must be blocked, is pending."""
    return _checked(_libc.signalfd(-1, _signal_set(number), os.O_CLOEXEC | os.O_NONBLOCK))


def _string_array(strings: list[bytes]) -> ctypes.Array[ctypes.c_char_p]:
    if any(b"\0" in each for each in strings):  # C would cut the string short there.
        raise OSError(errno.EINVAL, os.strerror(errno.EINVAL))
    return (ctypes.c_char_p * (len(strings) + 1))(*strings)


def spawn_session(
    program: bytes,
    arguments: list[bytes],
    env: dict[bytes, bytes],
    streams: list[int],
    default_signals: tuple[int, ...],
) -> int:
    """`posix_spawn`, in a new session. Returns the process id."""
    argv, envp = _string_array(arguments), _string_array([b"=".join(each) for each in env.items()])
    attributes, actions = ctypes.create_string_buffer(512), ctypes.create_string_buffer(512)
    _libc.posix_spawnattr_init(attributes)
    _libc.posix_spawnattr_setsigdefault(attributes, _signal_set(*default_signals))
    _libc.posix_spawn_file_actions_init(actions)
    for new, old in enumerate(streams):
        _libc.posix_spawn_file_actions_adddup2(actions, old, new)
    process = ctypes.c_int()
    failure = _libc.posix_spawnattr_setflags(attributes, _SPAWN_SETSID | _SPAWN_SETSIGDEF)
    failure = failure or _libc.posix_spawn(
        ctypes.byref(process), program, actions, attributes, argv, envp
    )
    _libc.posix_spawn_file_actions_destroy(actions)
    if failure:
        raise OSError(failure, os.strerror(failure))
    return process.value
