"""What a task sees of the machine, as arguments for `bwrap`."""

import os
import shutil
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from sykli_core import Section, Site, SykliError, plain_text

_ISOLATION = (
    *("--unshare-all", "--die-with-parent", "--cap-drop", "ALL"),
    *("--ro-bind", "/", "/", "--dev", "/dev", "--proc", "/proc"),
)
_OPT_OUT = "or give the task the executor 'shell'"


class SandboxSettings(Section, frozen=True):
    #: Folders outside the repository that tasks may change, such as a compiler's cache.
    writable: tuple[str, ...] = ()


def writable_folders(site: Site) -> list[Path]:
    root, folders = Path(site.root), []
    for entry in site.settings.section("sandbox", SandboxSettings).writable:
        folder = Path(os.path.realpath(written := os.path.expanduser(entry)))
        if not os.path.isabs(written) or folder.is_relative_to(root):
            message = f"the sandbox cannot make '{entry}' writable"
            hint = "name an absolute folder outside the repository; inside it, use `outputs`"
            raise SykliError("invalid-settings", message, hint)
        folders.append(folder)
    return folders


def probe(*, network: bool) -> list[str]:
    """The start of a `bwrap` command that has been seen to work here."""
    if not (program := shutil.which("bwrap")):
        hint = "install the package bubblewrap" if sys.platform == "linux" else "use Linux"
        raise SykliError("spawn-error", "the sandbox needs `bwrap` on PATH", f"{hint}, {_OPT_OUT}")
    command = [program, *_ISOLATION, *["--share-net"] * network]
    tried = subprocess.run([*command, "true"], stdin=subprocess.DEVNULL, capture_output=True)
    if tried.returncode:
        message = f"this machine refuses the sandbox: {plain_text(tried.stderr).strip()}"
        hint = (
            "it needs unprivileged user namespaces: on Ubuntu 24.04, an administrator can load "
            "an AppArmor profile for bwrap or set kernel.apparmor_restrict_unprivileged_userns=0; "
            f"in a container, allow them in its security options; {_OPT_OUT}"
        )
        raise SykliError("spawn-error", message, hint)
    return command


def private_folders(env: Mapping[str, str], *, network: bool) -> list[Path]:
    """Folders that a task gets empty ones for, outermost first."""
    names = ["/tmp", "/var/tmp", env.get("TMPDIR", "")]
    if not network:
        names.append("/run")  # The sockets of local services are a network too.
    if os.path.isdir(home := env.get("HOME", "")) and os.access(home, os.W_OK):
        os.makedirs(os.path.join(home, ".cache"), exist_ok=True)
    names.append(os.path.join(home, ".cache"))
    present = (name for name in names if os.path.isabs(name) and os.path.isdir(name))
    return sorted({Path(os.path.realpath(name)) for name in present})


def installations(private: Sequence[Path], env: Mapping[str, str]) -> Iterable[Path]:
    """What must show through the private folders for HOME and the programs on PATH to work."""
    for name in (env.get("HOME", ""), *env.get("PATH", "").split(os.pathsep)):
        if os.path.isabs(name) and os.path.isdir(name):
            for place in {Path(os.path.normpath(name)), Path(os.path.realpath(name))}:
                # A program's libraries lie beside its `bin`, so take the whole entry that holds it.
                yield from (each for each in (place, *place.parents) if each.parent in private)


def mounts(readable: Iterable[Path], writable: Mapping[Path, Path]) -> list[str]:
    """`writable` maps a place to the folder shown there. Inner places are mounted over outer."""
    binds = {place: ("--ro-bind", place) for place in readable}
    binds |= {place: ("--bind", folder) for place, folder in writable.items()}
    return [str(word) for place in sorted(binds) for word in (*binds[place], place)]
