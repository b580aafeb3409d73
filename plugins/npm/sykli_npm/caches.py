"""What JavaScript's tools keep for themselves, and check against the sources on every run.

These are left out on purpose: most `*.tsbuildinfo` let tsc skip emitting, the folders of `npx` and
`dlx` hold installed packages, Vite checks its bundled dependencies only against the lockfile, and
Corepack's state chooses a version.
"""

import os
import re
from collections.abc import Iterator

from sykli_core import Access, Checkout, Task

from .records import BUILD_INFOS, spared_no_output

#: Not all of `node_modules/.cache`, where projects also put generated code and tsc's state.
_CACHING_PACKAGES = (
    "@babel,ava,babel-loader,eslint,eslint-loader,eslint-webpack-plugin,prettier,stylelint,"
    "terser-webpack-plugin,vue-loader,webpack"
)
#: In the temporary folder and in `node_modules`. These go by the content of the sources.
TEMPORARY_BY_CONTENT = (
    "node-compile-cache",
    "v8-compile-cache*",
    "jest_*",
    "tsx-*",
    "node-jiti",
    "jiti",
)
INSTALLED_BY_CONTENT = (".vite/vitest", ".vite/results.json", ".cache/jiti")
_IN_NODE_MODULES = re.compile(r"/node_modules/\.[ct][\w./-]*$")


def caches(checkout: Checkout, task: Task, programs: set[str]) -> Iterator[str]:
    if programs.isdisjoint(("node", "nodejs", "bun", "pnpm")):
        return
    env = checkout.environment_of(task)
    home, temporary = env.get("HOME", ""), env.get("TMPDIR") or "/tmp"
    cache = env.get("XDG_CACHE_HOME") or f"{home}/.cache"
    state = env.get("XDG_STATE_HOME") or f"{home}/.local/state"
    npm = env.get("npm_config_cache") or env.get("NPM_CONFIG_CACHE") or f"{home}/.npm"
    yield f"**/node_modules/.cache/{{{_CACHING_PACKAGES}}}"
    yield from (f"**/node_modules/{name}" for name in (*INSTALLED_BY_CONTENT, ".vite-temp"))
    yield from ("**/.next/cache", "**/.{eslint,stylelint}cache")
    places = (
        *filter(None, [env.get("NODE_COMPILE_CACHE")]),
        f"{temporary}/{{{','.join(TEMPORARY_BY_CONTENT)},yarn--*,bun-node-*}}",
        f"{npm}/{{_cacache,_logs,_update-notifier-last-checked}}",
        f"{cache}/{{pnpm/metadata*,bun/@t@}}",
        f"{state}/pnpm/pnpm-state.json",
        f"{home}/{{.yarn/berry/telemetry.json,.bun/install/cache/@t@}}",
    )
    workdir = os.path.join(checkout.project.root, checkout.project.folder_of(task))
    yield from (os.path.join(workdir, place) for place in places)
    yield from _build_infos(checkout, task)


def _build_infos(checkout: Checkout, task: Task) -> list[str]:
    """A build and a type check often share a record, and would rerun each other without end.

    Elsewhere than in `node_modules` it must stay a product, or it would show in others' listings.
    """
    if not (seen := checkout.observation_of(task)):
        return []
    root, verdicts = checkout.project.root, dict[str, bool]()
    for path in seen.accesses:
        if path.endswith(BUILD_INFOS) and (tail := _IN_NODE_MODULES.search(path)):
            writes = (each for each, access in seen.accesses.items() if access & Access.WRITES)
            written = [each.removeprefix(f"{root}/") for each in writes]
            # Only a build that began without its record has emitted everything.
            cleared = () if path in seen.before else checkout.project.outputs_of(task)
            is_cache = spared_no_output(root, path.removeprefix(f"{root}/"), written, cleared)
            verdicts[tail[0]] = verdicts.get(tail[0], True) and is_cache
    return [f"**{tail}" for tail, is_cache in verdicts.items() if is_cache]
