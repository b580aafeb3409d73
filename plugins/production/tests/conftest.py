import json
import os
import signal
import sys
from contextlib import suppress

import pytest

from sykli_core.testing import wait_until

collect_ignore_glob = ["test_*.py"] if sys.platform == "win32" else []

TREE = {"kind": "source-tree"}
FILE = {"kind": "file", "media_type": "application/octet-stream"}
SORT = 'sort "$SYKLI_INPUT_src/a.txt" > "$SYKLI_OUTPUT/out"'


class Shop:
    """A project whose target `notes` sorts a.txt (`build`) and checks the result (`filled`)."""

    def __init__(self, project):
        self.project = project
        self.store = project / ".sykli/production"
        #: A folder outside the project, through which a test and its operations talk.
        self.outside = project.root.parent
        self.built = {"kind": "operation-output", "operation": "build", "port": "list"}
        self.output = {"type": FILE, "collect": "out", "validator": "builtin.v1"}
        self.build = {
            "kind": "transform",
            "reuse": "never",
            "run": SORT,
            "inputs": {"src": {"expects": TREE, "from": {"kind": "target-input", "port": "src"}}},
            "outputs": {"list": self.output},
        }
        self.source = {"type": TREE, "paths": ["a.txt"]}
        self.profile = {"kind": "local-shell.v1", "tools": ["sort"]}
        self.target = {
            "inputs": {"src": self.source},
            "profile": self.profile,
            "operations": {"build": self.build},
            "products": {"notes": self.built},
            "required_checks": [],
        }
        self.filled = self.add_check("filled", 'test -s "$SYKLI_INPUT_list"')
        project.write("a.txt", "b\na\n")

    def add_check(self, name, run):
        self.target["required_checks"].append(name)
        self.target["operations"][name] = {
            "kind": "check",
            "reuse": "never",
            "run": run,
            "inputs": {"list": {"expects": FILE, "from": dict(self.built)}},
            "subject_input": "list",
            "assertion": "list has content",
        }
        return self.target["operations"][name]

    def make_type(self, kind):
        self.output["type"] = self.filled["inputs"]["list"]["expects"] = kind

    def save(self):
        contract = {"schema": "sykli-production-contract.v1", "targets": {"notes": self.target}}
        self.project.write("sykli.production.json", json.dumps(contract))

    def ask(self, *arguments, **options):
        return self.project.sykli(*arguments, "--json", **options)

    def produce(self, *arguments, **options):
        self.save()
        return self.ask("produce", "notes", *arguments, **options)

    def on(self, command, *arguments, **options):
        """Run a command on the only production, by the start of its id."""
        return self.ask(command, self.folder.name[:8], *arguments, **options)

    @property
    def folder(self):
        [folder] = (self.store / "requests").iterdir()
        return folder

    def facts(self):
        files = sorted(self.store.glob("requests/*/records/*.json"))
        return [json.loads(file.read_bytes())["record"]["fact"] for file in files]

    def started(self):
        return [fact["operation"] for fact in self.facts() if fact["kind"] == "started"]

    def start_held_build(self):
        """Start producing, and return once `build` waits for `release`."""
        hold = f"touch {self.outside}/held; until [ -e {self.outside}/go ]; do sleep 0.02; done"
        self.build["run"] = f"echo begun; {SORT}; {hold}"
        self.save()
        controller = self.project.start("produce", "notes", "--json")
        wait_until((self.outside / "held").exists)
        wait_until(lambda: any(log.read_bytes() for log in self.folder.glob("logs/*")))
        return controller

    def release(self):
        (self.outside / "go").touch()

    def signal_executor(self, number=signal.SIGTERM):
        last = self.facts()[-1]
        if last["kind"] == "started":
            with suppress(ProcessLookupError):
                os.kill(last["process"], number)

    @staticmethod
    def states(done):
        return {name: work["state"]["kind"] for name, work in done.json["work"].items()}

    @staticmethod
    def product(done):
        with open(done.json["delivery"]["notes"]["availability"]["locations"][0]) as file:
            return file.read()


@pytest.fixture
def shop(project):
    shop = Shop(project)
    yield shop
    shop.release()
