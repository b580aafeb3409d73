"""Random graphs and random edits, compared after every step with a clean run by plain `sh`.

SYKLI_TESTS_STEPS=10000 makes it long, and SYKLI_TESTS_SEED gives other histories.
"""

import os
import shutil
import subprocess
from contextlib import suppress
from itertools import count

from hypothesis import HealthCheck, Phase, seed, settings, strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from sykli_core import Plugins, load, plan, run, verify
from sykli_core.testing import ScratchProject

STEPS = int(os.environ.get("SYKLI_TESTS_STEPS", "150"))
SEED = int(os.environ.get("SYKLI_TESTS_SEED", "0"))
STEPS_IN_A_HISTORY = 30

FOLDERS = ["src", "lib", "gen", "src/sub", "lib/sub"]
FILES = [f"{folder}/{name}" for folder in FOLDERS for name in ("a", "b.c", "d.tmp")]
UNDECLARED = ["one.cfg", "two.dat"]
IGNORE_RULES = ["*.tmp", "/gen/", "/out/", "!/src/d.tmp", "*.log"]
#: A list of inputs, and the `sh` words for the files that they promise to cover.
READINGS = [
    (["?src"], "src src/[ab]* src/sub/[ab]*"),
    (["?lib/**"], "lib/[ab]* lib/sub/[ab]*"),
    (["?gen/**"], "gen/[ab]* gen/sub/[ab]*"),
    (["?{src,lib}/*.tmp"], "src/*.tmp lib/*.tmp"),
    (["?src/**/*.c", "?lib/a"], "src/*.c src/sub/*.c lib/a"),
    (["?src", "!src/sub", "?gen/d.tmp"], "src/[ab]* gen/d.tmp"),
]
# Prints the name, mode and line of each file, and remembers a bad one.
SHOW = (
    'show() { for f; do [ -f "$f" ] || continue; read -r line < "$f"; [ -x "$f" ] && echo x; '
    'echo "$f $line"; [ "$line" != bad ] || code=1; done; }; code=0'
)

paths = st.sampled_from(FILES + FOLDERS)
lines = st.sampled_from(["1", "2", "3", "4", "5", "bad"])


@st.composite
def tasks(draw, number):
    """A task that may be after those with lower numbers."""
    name, earlier = f"t{number}", [f"t{each}" for each in range(number)]
    after = draw(st.lists(st.sampled_from(earlier), max_size=2, unique=True)) if earlier else []
    kind = draw(st.sampled_from(["file", "folder", "check", "no inputs"]))
    if kind == "no inputs":
        command = f"{SHOW}; show [ab]* sub/[ab]*; exit $code"
        return {"name": name, "run": command, "after": after, "workdir": "lib"}
    inputs, words = draw(st.sampled_from(READINGS))
    made = [f"out/{each} out/{each}/all" for each in after]
    body = f'show {words} {" ".join(made)}; echo "$MODE"'
    if undeclared := draw(st.sampled_from([None, *UNDECLARED, "current.cfg"])):
        body += f"; read -r line < {undeclared} || code=1; echo $line"
    if probed := draw(st.sampled_from([None, *UNDECLARED])):
        body += f"; [ -s {probed} ] || code=1"
    command = {
        "file": f"mkdir -p out; {{ {body}; }} > out/{name}",
        "folder": f"mkdir -p out/{name}/empty; {{ {body}; }} > out/{name}/all; "
        f"ln -s all out/{name}/link-$line",
        "check": body,
    }[kind]
    litter = draw(st.sampled_from([":", "echo $$ > run.log"]))
    return {
        "name": name,
        "run": f"{SHOW}; {command}; {litter}; exit $code",
        "after": after,
        "inputs": inputs + [f"?out/{each}" for each in after if draw(st.booleans())],
        "outputs": [] if kind == "check" else [f"out/{name}"],
        "inherit": ["MODE"] if draw(st.booleans()) else [],
    }


def remove(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        with suppress(FileNotFoundError, NotADirectoryError):
            path.unlink()


def clean_run(root, graph):
    """What each task does when nothing is reused."""
    outcomes = {}
    for task in graph:
        folder = root / task.get("workdir", "")
        env = {n: os.environ[n] for n in ["PATH", *task.get("inherit", ())] if n in os.environ}
        if any(outcomes[name] != "passed" for name in task["after"]):
            outcomes[task["name"]] = "blocked"
        elif not os.path.isdir(folder):
            outcomes[task["name"]] = "errored"
        else:
            for output in task.get("outputs", ()):
                remove(root / output)
            done = subprocess.run(
                ["sh", "-c", task["run"]], cwd=folder, env=env, capture_output=True
            )
            outcomes[task["name"]] = "failed" if done.returncode else "passed"
    return outcomes


def everything_in(folder):
    found = {}
    for path in folder.iterdir():
        if path.is_symlink():
            found[path.name] = "link", os.readlink(path)
        elif path.is_file() and path.name != "run.log":
            found[path.name] = path.read_bytes(), os.access(path, os.X_OK)
        elif path.is_dir() and path.name not in (".git", ".sykli"):
            found[path.name] = everything_in(path)
    return found


class History(RuleBasedStateMachine):
    def __init__(self, folder, monkeypatch, steps):
        super().__init__()
        self.folder, self.monkeypatch, self.steps = folder, monkeypatch, steps
        self.project = ScratchProject.create(folder / "project")
        self.graph = []
        self.memories = []
        #: The tasks that passed in the last run, and whether the last step gives them no cause.
        self.passed, self.is_harmless = set(), False

    def teardown(self):
        shutil.rmtree(self.folder)

    @initialize(data=st.data(), size=st.integers(2, 5), watched=st.booleans())
    def begin(self, data, size, watched):
        self.plugins = Plugins(disable=[] if watched else ["reads"])
        self.monkeypatch.delenv("MODE", raising=False)
        for path in [*FILES[::2], *UNDECLARED]:
            self.project.write(path, "1\n")
        (self.project / "current.cfg").symlink_to(UNDECLARED[0])
        self.graph = [data.draw(tasks(number)) for number in range(size)]
        for task in self.graph:
            self.project.task(**task)

    def forget_the_log(self):
        """A by-product that sykli has lost track of counts as unclaimed, and costs a rerun."""
        remove(self.project / "run.log")

    def free(self, path):
        """Make room for something new at `path`."""
        place = self.project / path
        for folder in list(place.parents)[path.count("/") - 1 :: -1] if "/" in path else ():
            if not os.path.isdir(folder):
                remove(folder)
                folder.mkdir()
        remove(place)
        return place

    @rule(path=st.sampled_from(FILES + UNDECLARED), line=lines, keep_time=st.booleans())
    def edit(self, path, line, keep_time):
        file = self.project / path
        before = file.stat() if os.path.isfile(file) else None
        (file if before else self.free(path)).write_text(f"{line}\n")
        if before and keep_time:
            os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
            # Git, which is the reference for trees, compares whole seconds and could miss this.
            forget = "git ls-files --stage | git update-index --index-info"
            subprocess.run(forget, shell=True, cwd=self.project.root, check=True)

    @rule(path=paths, line=lines)
    def replace_with_file(self, path, line):
        self.free(path).write_text(f"{line}\n")

    @rule(path=paths)
    def replace_with_folder(self, path):
        self.free(path).mkdir()
        self.project.write(f"{path}/a", "1\n")

    @rule(path=paths, target_path=paths)
    def replace_with_link(self, path, target_path):
        # A link to a folder above itself counts only by its text.
        if path.split("/")[0] != target_path.split("/")[0]:
            self.free(path).symlink_to("../" * path.count("/") + target_path)

    @rule(name=st.sampled_from(UNDECLARED))
    def turn_undeclared_link(self, name):
        self.free("current.cfg").symlink_to(name)

    @rule(path=st.sampled_from(FILES + FOLDERS + UNDECLARED))
    def delete(self, path):
        with suppress(OSError):
            remove(self.project / path)

    @rule(old=paths, new=paths)
    def rename(self, old, new):
        with suppress(OSError):
            (self.project / old).rename(self.project / new)

    @rule(path=st.sampled_from(FILES))
    def flip_mode(self, path):
        if os.path.isfile(file := self.project / path):
            file.chmod(file.stat().st_mode ^ 0o111)

    @rule(value=st.sampled_from(["", "a", "b"]))
    def set_variable(self, value):
        self.monkeypatch.setenv("MODE", value)

    @rule(rules=st.lists(st.sampled_from(IGNORE_RULES), unique=True), private=st.booleans())
    def ignore(self, rules, private):
        self.project.write(".git/info/exclude" if private else ".gitignore", "\n".join(rules))
        self.forget_the_log()

    @rule(data=st.data())
    def redeclare(self, data):
        number = data.draw(st.integers(0, len(self.graph) - 1))
        self.graph[number] = data.draw(tasks(number))
        self.project.task(**self.graph[number])

    @rule(
        number=st.integers(0, 4), inside=st.sampled_from(["", "/all", "/stray"]), gone=st.booleans()
    )
    def spoil_output(self, number, inside, gone):
        # Anything else could be an undeclared file in a git-ignored folder, which is not covered.
        if not any(f"out/t{number}" in task.get("outputs", ()) for task in self.graph):
            return
        place = self.free(f"out/t{number}{inside}")
        if not gone:
            place.write_text("spoilt\n")

    @rule()
    def commit(self):
        self.project.git("add", "--all")
        self.project.git("rm", "--cached", "--ignore-unmatch", "run.log")
        self.project.git("commit", "--allow-empty", "--message", "Change")

    @rule()
    def go_back_a_commit(self):
        # The contract stays, since the reference runs `self.graph`.
        contract = self.project.read("sykli.json")
        command = ["git", "reset", "--quiet", "--hard", "HEAD~"]
        subprocess.run(command, cwd=self.project.root, capture_output=True)
        self.project.write("sykli.json", contract)
        self.forget_the_log()

    @rule(line=lines)
    def touch_files_and_edit_prose(self, line):
        for path in FILES + UNDECLARED:
            with suppress(OSError):
                os.utime(self.project / path)
        self.project.write("README.md", line)
        self.is_harmless = True

    @rule(which=st.integers(0, 50), where=st.floats(0, 1, exclude_max=True), cut=st.booleans())
    def damage(self, which, where, cut):
        files = [
            *self.project.root.glob(".sykli/state/*"),
            *self.project.root.glob(".sykli/cache/*"),
        ]
        files.sort(key=os.path.getmtime, reverse=True)
        if files and (data := bytearray((file := files[which % len(files)]).read_bytes())):
            position = int(where * len(data))
            data[position:] = b"" if cut else bytes([data[position] ^ 1]) + data[position + 1 :]
            file.write_bytes(data)
        self.forget_the_log()

    @rule(part=st.sampled_from([".sykli", ".sykli/state", ".sykli/cache", ".sykli/receipts"]))
    def lose(self, part):
        remove(self.project / part)
        self.forget_the_log()

    @rule(which=st.integers(0, 50))
    def remember_an_earlier_run(self, which):
        for name, data in self.memories[which % len(self.memories)].items():
            self.project.write(f".sykli/state/{name}", data)
        self.forget_the_log()

    @invariant()
    def a_run_is_what_a_clean_run_would_be(self):
        root, copy = self.project.root, self.folder / "copy"
        remove(copy)
        shutil.copytree(root, copy, symlinks=True, ignore=shutil.ignore_patterns(".git", ".sykli"))
        expected = clean_run(copy, self.graph)

        project = load(folder=root, plugins=self.plugins)
        planned = {
            each.task: each.cache.status for each in plan(project, explain=True).explanations
        }
        result = run(project)
        records = {record.name: record for record in result.receipt.tasks}

        assert {n: r.outcome.replace("cached", "passed") for n, r in records.items()} == expected
        assert everything_in(root) == everything_in(copy)
        for name, record in records.items():
            if planned[name] != "deferred":
                assert (record.outcome == "cached") == (planned[name] == "available"), name
            if self.is_harmless and name in self.passed:
                assert record.outcome == "cached", record.reasons
        verification = verify(project, result.path)
        assert verification.code == (0 if result.ok else 1), verification.checks[-1]
        assert result.receipt.subject.tree_oid == self.tree_by_git()

        self.passed, self.is_harmless = set(result.named("passed", "cached")), False
        self.memories.append({file.name: file.read_bytes() for file in root.glob(".sykli/state/*")})
        next(self.steps)

    def tree_by_git(self):
        script = 'rm -f "$1"; cp -p .git/index "$1"; export GIT_INDEX_FILE="$1"; '
        script += "git add -A && git write-tree"
        command = ["sh", "-c", script, "sh", self.folder / "index"]
        done = subprocess.run(command, cwd=self.project.root, capture_output=True, text=True)
        return done.stdout.strip()


def test_every_run_in_a_random_history_is_right(project, tmp_path, monkeypatch):
    numbers, steps = count(), count()
    run_state_machine_as_test(
        seed(SEED)(lambda: History(tmp_path / str(next(numbers)), monkeypatch, steps)),
        settings=settings(
            max_examples=-(-STEPS // STEPS_IN_A_HISTORY),
            stateful_step_count=STEPS_IN_A_HISTORY,
            phases=[Phase.generate],
            suppress_health_check=list(HealthCheck),
            deadline=None,
            database=None,
        ),
    )
    print(f"{next(steps)} steps were compared")
