"""Checks that what an operation left has its declared type, and stores it."""

import os
from collections.abc import Iterator

from sykli_core import SykliError

from ..contract.model import Directory, Executable, Output
from ..storage.blobs import Artifact, Blobs

#: How a little-endian 64-bit file of each format starts, and where it names its machine.
_HEADERS = {
    "elf": (b"\x7fELF\x02\x01", 18, {"x86_64": b"\x3e\0", "aarch64": b"\xb7\0"}),
    "macho": (b"\xcf\xfa\xed\xfe", 4, {"x86_64": b"\x07\0\0\x01", "aarch64": b"\x0c\0\0\x01"}),
}


def collect(output: Output, folder: str, blobs: Blobs) -> Artifact:
    """Raises `SykliError` if the output is not what the contract declares."""
    path = os.path.join(folder, output.collect)
    if not os.path.lexists(path):
        raise _invalid(output, "was not written")
    if os.path.realpath(path) != path:
        raise _invalid(output, "is a link or lies behind one")
    if isinstance(output.type, Directory):
        if not os.path.isdir(path):
            raise _invalid(output, "is not a folder")
        return Artifact(blobs.put_tree(path, _files(path)), output.type)
    if not os.path.isfile(path):
        raise _invalid(output, "is not a regular file")
    entry = blobs.put_file(path)
    if isinstance(output.type, Executable):
        if not entry.executable:
            raise _invalid(output, "has no execute permission")
        if not _has_header(blobs.path(entry.content), output.type):
            kind = f"{output.type.format} program for {output.type.architecture}"
            raise _invalid(output, f"is not a 64-bit {kind}")
    return Artifact(entry.content, output.type)


def _has_header(path: str, executable: Executable) -> bool:
    magic, offset, machines = _HEADERS[executable.format]
    with open(path, "rb") as file:
        header = file.read(64)
    is_for_machine = header.startswith(machines[executable.architecture], offset)
    return len(header) == 64 and header.startswith(magic) and is_for_machine


def _files(top: str) -> Iterator[str]:
    """Unlike `os.walk`, this fails on a folder that it cannot read."""
    pending = [""]
    for folder in pending:
        for entry in list(os.scandir(os.path.join(top, folder))):
            if entry.is_dir(follow_symlinks=False):
                pending.append(f"{folder}{entry.name}/")
            else:
                yield folder + entry.name


def _invalid(output: Output, fault: str) -> SykliError:
    return SykliError("invalid-output", f"$SYKLI_OUTPUT/{output.collect} {fault}")
