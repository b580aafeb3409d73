"""Reads the scripts of the GitHub Actions workflows that pull requests, or else pushes, start."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from sykli_core import SykliError, join
from sykli_core.ecosystems import Layout

from . import matrix
from .expressions import Partial, interpolate, may_hold, resolve
from .model import ROOT, Script, mapping, read_yaml, sequence, string, unknowns
from .programs import COMMITS
from .shell import calls, moved

#: The scripts of one job, in order.
Job = list[Script]
TURNED_OFF = "is turned off by its `if`"
_OTHER_ENTRY = "runs only for another entry of the matrix"
_OTHER_SYSTEM = re.compile(r"windows|macos|\bmac\b|darwin", re.IGNORECASE)
_SET_UP_ACTION = re.compile(
    r"^actions/(?!dependency-review)|setup|set-up|install|cache|toolchain|checkout|artifact|upload"
    r"|codecov|coveralls|harden|paths-filter|changed-files|alls-green|login|report|comment|mise"
)
_COMMITTING_ACTION = re.compile("autofix-ci|auto-commit|add-and-commit|create-pull-request")
#: Actions that only run a command: the command, and the inputs that follow it with their defaults.
_COMMAND_ACTIONS = {
    "pre-commit/action": ("pre-commit run", {"extra_args": ""}),
    "j178/prek-action": ("pre-commit run", {"extra-args": ""}),
    "golangci/golangci-lint-action": ("golangci-lint run", {"args": ""}),
    "astral-sh/ruff-action": ("ruff", {"args": "check", "src": ""}),
    "psf/black": ("black", {"options": "--check --diff", "src": "."}),
    "nick-fields/retry": ("", {"command": ""}),
    "coactions/setup-xvfb": ("", {"run": ""}),
    "actions-rs/cargo": ("cargo", {"command": "", "args": ""}),
    "gradle/gradle-build-action": ("./gradlew", {"arguments": "--version"}),
}
#: Variables that serve CI itself: its colours, caches, reports and choice of Python.
_FOR_CI = re.compile(
    r"CI|PATH|HOME|TERM|HUSKY|RUST_BACKTRACE|RUSTC_WRAPPER|CARGO_INCREMENTAL|.*COLORS?"
    r"|.*_RETR(Y|IES)|CLICOLOR_FORCE|UV_(PYTHON.*|SYSTEM_PYTHON|CACHE_DIR)"
    r"|(TURBO|NX_CLOUD|CODECOV|COVERALLS|DEVELOCITY|GRADLE_ENTERPRISE|SCCACHE|PIP|ACTIONS)_.*"
)
_RUNNER_FOLDERS = ("/home/runner/", "/opt/hostedtoolcache/")
_SECRET = re.compile(r"secrets[._]|github\.token")
_RUSTUP = re.compile(r"""\brustup (?:default|override set) ["']?([\w.-]+)""")
_UNSTABLE_RUST = re.compile("nightly|beta|miri")
_MOST_NESTING = 8


class _Scope(Struct, frozen=True):
    """What a step gets from the workflow, the job and the actions around it."""

    #: The files that led here. The last is being read.
    files: tuple[str, ...]
    context: Mapping[str, Any]
    env: Mapping[str, str] = {}
    defaults: Mapping[str, Any] = {}
    obstacle: str = ""

    def text(self, value: object) -> str:
        return interpolate(string(value), {**self.context, "env": self.env})

    def knowing(self, **contexts: Any) -> "_Scope":
        return replace(self, context={**self.context, **contexts})

    def hindered(self, obstacle: str) -> "_Scope":
        return replace(self, obstacle=self.obstacle or obstacle)

    def inside(self, part: Mapping[str, Any]) -> "_Scope":
        """The scope within a workflow, a job or a step."""
        env = {name: self.text(value) for name, value in mapping(part.get("env")).items()}
        defaults = {**self.defaults, **mapping(mapping(part.get("defaults")).get("run"))}
        scope = replace(self, env={**self.env, **env}, defaults=defaults)
        if not may_hold(string(part.get("if")), {**self.context, "env": scope.env}):
            return scope.hindered(TURNED_OFF)
        if resolve(part.get("continue-on-error"), self.context) is True:
            return scope.hindered("is allowed to fail")
        return scope


class Workflows:
    def __init__(self, layout: Layout, notes: list[str]):
        self._layout, self._notes = layout, notes

    def jobs(self) -> list[Job]:
        paths = [path for path in self._layout.below(".github/workflows") if path.count("/") == 2]
        documents = {path: self._read(path) for path in paths if path.endswith((".yml", ".yaml"))}
        found: list[Job] = []
        for event in ("pull_request", "push"):
            jobs = [
                job
                for path, document in documents.items()
                if (context := _context(document.get("on"), event))
                for job in self._workflow(document, _Scope((path,), context))
            ]
            # Pull requests may start only a labeller, and leave the checks to pushes.
            if any(not (script.is_label or script.obstacle) for job in jobs for script in job):
                return found + jobs
            found += jobs
        return found

    def _read(self, path: str) -> dict[str, Any]:
        try:
            return read_yaml(self._layout, path)
        except SykliError as error:
            self._notes.append(f"skipped: {error}")
            return {}

    def _workflow(self, document: Mapping[str, Any], outer: _Scope) -> Iterator[Job]:
        scope = outer.inside(document)
        for name, job in mapping(document.get("jobs")).items():
            job = mapping(job)
            entries = matrix.entries(mapping(job.get("strategy")).get("matrix"), scope.context)
            on_linux = [each for each in entries if _is_linux(job, scope.knowing(matrix=each))]
            if not on_linux:
                label = f"job {name}"
                yield [Script(label, scope.files[-1], obstacle="is not for Linux", is_label=True)]
            chosen = matrix.preferred(on_linux)
            for entry in chosen:
                yield from self._job(job, scope.knowing(matrix=entry))
            for entry in (each for each in on_linux if each not in chosen):
                is_stable = matrix.is_stable(entry)
                for scripts in self._job(job, scope.knowing(matrix=entry)):
                    yield [
                        replace(s, obstacle=_OTHER_ENTRY, is_spare=is_stable and not s.obstacle)
                        for s in scripts
                    ]

    def _job(self, job: Mapping[str, Any], outer: _Scope) -> Iterator[Job]:
        scope = outer.inside(job)
        if job.get("services"):
            scope = scope.hindered("needs a service container")
        if job.get("environment"):
            scope = scope.hindered("runs in a deployment environment")
        if not (uses := scope.text(job.get("uses"))):
            yield list(self._steps(job.get("steps"), scope, {}))
        elif (path := join("", uses)) in scope.files or len(scope.files) > _MOST_NESTING:
            return
        elif uses.startswith("./"):
            called = self._read(path)
            declared = mapping(mapping(called.get("on")).get("workflow_call")).get("inputs")
            inputs = {
                name: resolve(value, scope.context)
                for name, value in _inputs(declared, job).items()
            }
            inner = _Scope((*scope.files, path), scope.context, obstacle=scope.obstacle)
            yield from self._workflow(called, inner.knowing(inputs=inputs))
        else:
            label, obstacle = uses.partition("@")[0], "is a workflow of another repository"
            yield [Script(label, scope.files[-1], obstacle=obstacle, is_label=True)]

    def _steps(self, steps: object, outer: _Scope, exported: dict[str, str]) -> Iterator[Script]:
        """`exported` gathers what the job's steps write to `$GITHUB_ENV`."""
        results, toolchain = Partial(), ""
        for step in map(mapping, sequence(steps)):
            scope = replace(outer, env={**outer.env, **exported}).knowing(steps=results)
            scope = scope.inside(step)
            is_active = not scope.obstacle
            if _UNSTABLE_RUST.match(toolchain):
                scope = scope.hindered(f"needs the {toolchain} toolchain")
            uses, given = scope.text(step.get("uses")), mapping(step.get("with"))
            action, _, version = uses.lower().partition("@")
            if "run" in step:
                yield (script := _script(scope.text(step["run"]), step, scope))
                if is_active:
                    exported |= _written(script, "GITHUB_ENV")
                    outputs = Partial(_written(script, "GITHUB_OUTPUT"))
                    results[string(step.get("id"))] = Partial(outputs=outputs)
                    toolchain = [toolchain, *_RUSTUP.findall(script.text)][-1]
            elif uses.startswith("./"):
                yield from self._local_action(uses, step, scope, exported)
            elif action in _COMMAND_ACTIONS:
                command, inputs = _COMMAND_ACTIONS[action]
                words = [scope.text(given.get(name, default)) for name, default in inputs.items()]
                text = " ".join(" ".join([command, *words]).split()) if command else words[0]
                yield _script(text, {**step, **given}, replace(scope, defaults={}))
            elif "toolchain" in action:
                wanted = scope.text(given.get("toolchain")) or version
                toolchain = wanted if is_active else toolchain
            elif "download-artifact" in action and not scope.obstacle:
                outer = outer.hindered("needs the files of another job")
            elif _COMMITTING_ACTION.search(action):
                yield Script(action, scope.files[-1], obstacle=COMMITS, is_label=True)
            elif action and not _SET_UP_ACTION.search(action):
                yield Script(action, scope.files[-1], obstacle="is an action", is_label=True)

    def _local_action(
        self, uses: str, step: Mapping[str, Any], scope: _Scope, exported: dict[str, str]
    ) -> Iterator[Script]:
        paths = (join(join("", uses), name) for name in ("action.yml", "action.yaml"))
        path = next(filter(self._layout.holds, paths), "")
        action = self._read(path) if path else {}
        if not (steps := mapping(action.get("runs")).get("steps")):
            yield Script(uses, scope.files[-1], obstacle="is an action", is_label=True)
        elif path not in scope.files and len(scope.files) <= _MOST_NESTING:
            inputs = {n: scope.text(v) for n, v in _inputs(action.get("inputs"), step).items()}
            github = Partial(scope.context["github"], action_path=f"{ROOT}/{join('', uses)}")
            inner = replace(scope, files=(*scope.files, path), defaults={})
            yield from self._steps(steps, inner.knowing(inputs=inputs, github=github), exported)


def _context(triggers: object, event: str) -> dict[str, Any] | None:
    """What expressions see in an ordinary run for `event`; None if that starts no run."""
    events = mapping(triggers) or dict.fromkeys(map(string, sequence(triggers)))
    filters = mapping(events.get(event))
    types = sequence(filters.get("types", "opened"))
    only_tags = "tags" in filters and not filters.keys() & {"branches", "branches-ignore"}
    if event not in events or only_tags or not ("opened" in types or "synchronize" in types):
        return None
    branch = next(iter(sequence(filters.get("branches"))), "main")
    github = Partial(
        event_name=event,
        ref="refs/pull/1/merge" if event == "pull_request" else f"refs/heads/{branch}",
        ref_type="branch",
        workspace=ROOT,
        event=Partial(inputs={}, pull_request=Partial(labels=[], draft=False, merged=False)),
    )
    return {"github": github, "runner": Partial(os="Linux"), "inputs": {}, "matrix": {}}


def _is_linux(job: Mapping[str, Any], scope: _Scope) -> bool:
    runner = job.get("runs-on") or mapping(job.get("with")).get("os")
    labels = sequence(mapping(runner).get("labels", runner))
    return not any(_OTHER_SYSTEM.search(scope.text(label)) for label in labels)


def _inputs(declared: object, caller: Mapping[str, Any]) -> dict[str, Any]:
    defaults = {name: mapping(each).get("default", "") for name, each in mapping(declared).items()}
    return defaults | mapping(caller.get("with"))


def _script(text: str, step: Mapping[str, Any], scope: _Scope) -> Script:
    settings = {**scope.defaults, **step}
    folder, shell = scope.text(settings.get("working-directory")), scope.text(settings.get("shell"))
    env = {
        name: value
        for name, value in scope.env.items()
        if not (_FOR_CI.fullmatch(name) or value.startswith(_RUNNER_FOLDERS))
    }
    for name, value in list(env.items()):
        # A token for the whole job is there for its set-up, to lift GitHub's rate limit.
        if name in ("GITHUB_TOKEN", "GH_TOKEN") and name not in mapping(step.get("env")):
            del env[name]
        elif any(map(_SECRET.search, unknowns(value))):
            scope = scope.hindered("needs a secret")
        elif unknowns(value) and name not in mapping(step.get("env")) and name not in text:
            del env[name]
    is_foreign = not re.match(r"(\S*/)?(ba)?sh\b|$", shell)
    scope = scope.hindered("is not a shell script" if is_foreign else "")
    pipefail = shell == "bash" or "pipefail" in shell
    place = moved("", folder or ".")
    return Script(text, scope.files[-1], place, env, scope.obstacle, pipefail, is_label=is_foreign)


def _written(script: Script, file: str) -> dict[str, str]:
    """The literal values that a script is sure to append to one of the runner's files."""
    lines = "\n".join(line for line in script.text.splitlines() if file in line)
    if re.search(r"^\s*(if|case|for|while)\b", script.text, re.M) or re.search(r"&&|\|\|", lines):
        return {}
    printed = (" ".join(c.words[1:]) for c in calls(lines, "", script.env) if c.words[0] == "echo")
    return {m[1]: m[2] for text in printed if (m := re.fullmatch(r"([\w-]+)=([^$`]*)", text))}
