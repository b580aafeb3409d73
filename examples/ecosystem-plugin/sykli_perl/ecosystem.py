"""Proposes a test task for each Perl distribution."""

import posixpath

from sykli_core import Task
from sykli_core.ecosystems import Ecosystem, Proposal

from . import MARKERS


class Perl(Ecosystem):
    protected = ("**/t", "**/.proverc")

    def propose(self, layout):
        tasks, notes = [], []
        for folder in sorted({posixpath.dirname(path) for path in layout.named(*MARKERS)}):
            tests = posixpath.join(folder, "t/")
            if any(path.startswith(tests) for path in layout.files):
                tasks.append(prove(folder))
            else:
                notes.append(f"{tests} is missing, so that distribution has no task")
        return Proposal(tasks, notes, generated=("**/blib",))


def prove(folder):
    return Task(
        name=f"test-{folder}" if folder else "test",
        run="prove --lib --recurse t",
        workdir=folder or None,
        inputs=("**", "!*.md", "!blib", "!sykli.{json,lock}"),
        tools=("perl -V",),
        inherit=("PERL5LIB", "PERL5OPT"),
    )
