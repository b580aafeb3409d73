"""Parses the command lines of the package managers and of Turborepo, Nx and Lerna."""

import re
import shlex
from collections.abc import Sequence
from itertools import pairwise

from msgspec import Struct

MANAGERS = ("npm", "pnpm", "yarn", "bun")
RUNNERS = ("turbo", "nx", "lerna")
_RUN = ("run", "run-script")
_SHARED = "add audit config create dedupe i info init install link ls outdated pack publish remove"
#: A manager's own commands, which no script of that name replaces.
_BUILT_IN = {
    "pnpm": f"{_SHARED} ci deploy dlx env fetch licenses list prune rebuild setup store update why",
    "yarn": f"{_SHARED} cache constraints dlx npm plugin rebuild set up upgrade version workspaces",
    "bun": f"{_SHARED} build ci pm test update upgrade",
}
#: Options with no bearing on what is checked. Those that end in `=` take a value.
_NEUTRAL = {
    "npm": "-s --silent -q --quiet --if-present --color --no-color --loglevel= --no --no-install "
    "--offline --prefer-offline --foreground-scripts -y --yes",
    "pnpm": "-s --silent --if-present --color --no-color --stream --parallel --sequential "
    "--no-bail --bail --aggregate-output --no-sort --sort --fail-if-no-match "
    "--reporter-hide-prefix --reporter= --workspace-concurrency= --loglevel=",
    "yarn": "-s --silent --non-interactive -A --all -W --worktree -p --parallel -i --interlaced -t "
    "--topological --topological-dev -v --verbose -j= --jobs= --since",
    "bun": "--silent --if-present --no-install --parallel --sequential --elide-lines=",
    "turbo": "--affected --color --no-color --continue --force --no-cache --no-daemon --daemon "
    "--parallel --summarize --remote-only --no-update-notifier --concurrency= --cache-dir= "
    "--cache= --log-order= --log-prefix= --output-logs= --ui= --env-mode= --team= --api=",
    "nx": "--all --verbose --skip-nx-cache --skipNxCache --nx-bail --nxBail --no-cloud --parallel "
    "--parallel= --max-parallel= --base= --head= --output-style= --outputStyle=",
    "lerna": "--stream --parallel --no-bail --no-prefix --no-sort --since --concurrency=",
}
#: What the options that choose packages mean.
_CHOOSING = {
    "npm": {"-ws": "all", "--ws": "all", "--workspaces": "all", "-w=": "place"}
    | {"--workspace=": "place", "--prefix=": "folder", "--include-workspace-root": "root"},
    "pnpm": dict.fromkeys(("-r", "--r", "--recursive"), "all")
    | {"-F=": "filter", "--filter=": "filter"}
    | {"-C=": "folder", "--dir=": "folder", "--prefix=": "folder", "-w": "top"}
    | {"--workspace-root": "top", "--include-workspace-root": "root"},
    "yarn": {"--cwd=": "folder", "--include=": "place", "--exclude=": "exclude"}
    | {"-T": "top", "--top-level": "top"},
    "bun": {"-F=": "filter", "--filter=": "filter", "--workspaces": "all", "--cwd=": "folder"},
    "turbo": {"-F=": "filter", "--filter=": "filter"},
    "nx": {"-t=": "target", "--target=": "target", "--targets=": "target", "-p=": "filter"}
    | {"--projects=": "filter", "--exclude=": "exclude"},
    "lerna": {"--scope=": "filter", "--ignore=": "exclude"},
}


class Call(Struct):
    """What one command line asks for."""

    program: str
    #: `script` runs scripts, `tool` runs `words`, and `own` is another command of the program.
    #: `either` is a script if the package has it, or else a tool.
    kind: str = "own"
    scripts: list[str] = []
    #: The scripts' arguments, or the tool with its arguments.
    words: list[str] = []
    folder: str = ""
    #: Whether it runs in the workspace's members, or in those that `filters` choose.
    is_recursive: bool = False
    #: In pnpm's syntax.
    filters: list[str] = []
    with_root: bool = False
    at_root: bool = False
    #: False if it has an option that is not known here.
    is_understood: bool = True


def simple_commands(script: str) -> list[str] | None:
    """The commands that a script joins with `&&`; None if it uses more of the shell than that."""
    bare = re.sub(r"""'[^']*'|"[^"$`\\]*\"""", lambda found: "x" * len(found[0]), script)
    if re.search(r"""[|;&<>()$`\\\n#'"]""", bare.replace("&&", "")):
        return None
    cuts = [-2, *(found.start() for found in re.finditer("&&", bare)), len(script)]
    commands = [script[start + 2 : end].strip() for start, end in pairwise(cuts)]
    return commands if all(commands) else None


def split_variables(command: str) -> tuple[dict[str, str], str]:
    """The variables that a simple command sets, and the rest of it."""
    variables = {}
    setting = r"""(?:cross-env +|env +)?(\w+)=((?:[^\s'"]|'[^']*'|"[^"]*")*) +"""
    while found := re.match(setting, command):
        variables[found[1]], command = "".join(shlex.split(found[2])), command[found.end() :]
    return variables, command


def parse(words: Sequence[str]) -> Call | None:
    """None if the program is none of ours."""
    program, *rest = words
    program = re.sub(r"^(?:\./)?node_modules/\.bin/", "", program)
    aliases = {"npx": "npm exec", "pnpx": "pnpm dlx", "bunx": "bun x", "nr": "pnpm run"}
    if program in aliases or program == "corepack":
        return parse([*aliases.get(program, "").split(), *rest] or ["npm"])
    if program == "node" and rest[:1] == ["--run"]:
        return parse(["npm", "run", *rest[1:]])
    if program in RUNNERS:
        return _parse_runner(Call(program, is_recursive=True, with_root=program == "turbo"), rest)
    if program in MANAGERS:
        return _parse_manager(Call(program), rest)
    return Call(program, "tool", words=[program, *rest]) if program != words[0] else None


def through_runner(call: Call) -> Call:
    """For `pnpm turbo run test` and the like, the runner's own call."""
    words = [*call.scripts, *call.words]
    if call.kind in ("tool", "either") and words[0] in RUNNERS and not call.is_recursive:
        return parse(words) or call
    return call


def _parse_manager(call: Call, words: list[str]) -> Call:
    manager = call.program
    words = _take_options(call, words)
    if manager == "yarn" and words[:1] == ["workspace"]:
        call.is_recursive, call.filters, words = True, words[1:2], words[2:]
    elif manager == "yarn" and words[:2] == ["workspaces", "foreach"]:
        call.is_recursive = call.with_root = True
        words = _take_options(call, words[2:])
    elif manager == "yarn" and words[:2] == ["workspaces", "run"]:
        call.is_recursive, words = True, words[1:]
    verb = words[0] if words else "install"
    if verb in (*_RUN, "exec") or (verb == "x" and manager in ("npm", "bun")):
        words = _take_options(call, words[1:])
        kind = "tool" if verb not in _RUN else "script" if "npm" in manager else "either"
    elif manager != "bun" and verb in ("test", "t", "start"):
        kind, words = "script", ["test" if verb == "t" else verb, *words[1:]]
    elif manager == "npm" or verb in _BUILT_IN[manager].split() or not words:
        kind = "own"
    else:
        kind = "either"
    words = words[1:] if words[:1] == ["--"] else words
    call.kind = kind if words else "own"
    if call.kind in ("script", "either"):
        call.scripts, words = words[:1], words[1:]
        if manager == "npm":  # It takes options for itself up to `--`.
            words = _take_all_options(call, words)
        elif manager != "pnpm" and words[:1] == ["--"]:
            words = words[1:]
    call.words = words
    return call


def _parse_runner(call: Call, words: list[str]) -> Call:
    cut = words.index("--") if "--" in words else len(words)
    names, call.words = _take_all_options(call, words[:cut]), words[cut + 1 :]
    verb, *rest = names or [""]
    if call.program == "nx" and verb in ("run-many", "affected"):
        call.is_understood &= not rest
    elif call.program == "nx" and verb == "run" and rest:
        project, _, target = rest[0].partition(":")
        call.scripts, call.filters = [target], [project]
    elif call.program == "nx":
        call.scripts, call.filters = [verb], rest
        call.is_understood &= len(rest) == 1
    elif verb == "run":
        call.scripts = [name for word in rest for name in word.split(",")]
    elif call.program == "turbo" and verb not in ("watch", "prune", "boundaries", "ls", "query"):
        call.scripts = names
    call.kind = "script" if call.scripts else "own"
    return call


def _take_all_options(call: Call, words: list[str]) -> list[str]:
    others = []
    while (words := _take_options(call, words)) and words[0] != "--":
        others.append(words.pop(0))
    return others + words[1:]


def _take_options(call: Call, words: Sequence[str]) -> list[str]:
    """Note the leading options in `call`, and give the words after them."""
    known = dict.fromkeys(_NEUTRAL[call.program].split(), "") | _CHOOSING[call.program]
    rest = list(words)
    while rest and rest[0].startswith("-") and rest[0] != "--":
        name, equals, value = rest.pop(0).partition("=")
        if f"{name}=" in known:
            values = [value] if equals else []
            # Nx's options take any number of values.
            while rest and rest[0][:1] != "-" and (call.program == "nx" or not values):
                values.append(rest.pop(0))
            for each in ",".join(values).split(",") if call.program == "nx" else values:
                _choose(call, known[f"{name}="], each)
        elif name in known:
            _choose(call, known[name], "")
        elif not all(known.get(f"-{letter}") == "" for letter in name[1:]):
            call.is_understood = False
    return rest


def _choose(call: Call, meaning: str, value: str) -> None:
    call.is_recursive |= meaning in ("all", "filter", "place", "exclude")
    call.with_root |= meaning == "root"
    call.at_root |= meaning == "top"
    if meaning == "folder":
        call.folder = value
    elif meaning == "target":
        call.scripts.append(value)
    elif meaning in ("filter", "exclude"):
        call.filters.append("!" * (meaning == "exclude") + value)
    elif meaning == "place":  # A name, a folder, or the folder above several.
        call.filters += [value, f"./{value}", f"./{value}/*"]
