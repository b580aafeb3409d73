"""Tells whether Node only passed a README by, as the libraries that expand patterns do.

A stat can stand in for a read only if there is something to compare it with. So Node counts as a
walker unless the task used a file that may be a record of an earlier run.
"""

import os
import re
import stat

from sykli_core import Access, Checkout, Task

from .caches import INSTALLED_BY_CONTENT, TEMPORARY_BY_CONTENT

_INSTALLED = r"/node_modules/(?:[^.]|\.pnpm|\.bin/|\.modules\.yaml|\.package-lock\.json|\.yarn-)"
_BY_CONTENT = (
    *TEMPORARY_BY_CONTENT,
    *(f"node_modules/{n}" for n in INSTALLED_BY_CONTENT),
    ".npm/_*",
)
#: These go by content, or keep nothing but scripts.
_HARMLESS = (
    rf"/(?:{'|'.join(re.escape(name) for name in _BY_CONTENT)})(?:/|$)".replace(r"\*", "[^/]*")
    + r"|tsbuildinfo(?:\.json)?$"
    r"|/\.(?:npmrc|yarnrc|gitconfig)$|/pnpm/(?:rc|pnpm-state\.json)$"
)
_SYSTEM = ("/usr/", "/lib", "/bin/", "/etc/")


def walkers_in(checkout: Checkout, task: Task) -> tuple[str, ...]:
    if not (seen := checkout.observation_of(task)) or "node" not in seen.checked:
        return ()
    root, own = f"{checkout.project.root}/", set(checkout.products_of(task))
    graph = checkout.project.graph
    built = {
        p for name in graph.upstream(task.after) for p in checkout.products_of(graph.tasks[name])
    }
    for path, (*_, mode) in seen.before.items():
        access = seen.accesses[path]
        if access & (Access.REPLACE | Access.REMOVE) and not access & Access.READ:
            continue
        # A package's own caches lie in the last `node_modules` on the way.
        tail = path[max(path.rfind("/node_modules/"), 0) :]
        if not stat.S_ISREG(mode) or re.match(_INSTALLED, tail) or re.search(_HARMLESS, path):
            continue
        if not path.startswith(root):
            if not (path.startswith(_SYSTEM) or os.access(path, os.X_OK)):
                return ()
        elif (inner := path[len(root) :]).startswith((".git/", ".sykli/")):
            continue
        elif inner in own or (inner not in built and checkout.snapshot.is_ignored(inner)):
            return ()
    return ("node",)
