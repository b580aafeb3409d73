"""Finds the commit that a pull request's checkout is compared with."""

from contextlib import suppress

from msgspec import Struct

from sykli_core import Project, SykliError, read_document

from . import runner

PULL_REQUEST_EVENTS = ("pull_request", "pull_request_target")


class Side(Struct):
    sha: str


class PullRequest(Struct):
    base: Side
    head: Side


class Event(Struct):
    pull_request: PullRequest


def pull_request_base(project: Project) -> str:
    """The commit to compare this job's checkout with, fetched if the clone lacks it."""
    git = project.git
    pull = read_document(runner.variable("GITHUB_EVENT_PATH"), Event, "event").pull_request
    # A shallow clone hides a commit's parents from everything but the commit's own text.
    header = git.output("cat-file", "commit", "HEAD").partition(b"\n\n")[0].splitlines()
    parents = [line.split()[1].decode() for line in header if line.startswith(b"parent ")]
    if parents[1:] == [pull.head.sha]:
        # The test merge. The base branch may have moved since the event named its tip.
        return _fetched(project, parents[0])
    if git.head_commit != pull.head.sha:
        message = "the checkout is neither the pull request's head nor its merge"
        raise SykliError("unknown-base", message, "let actions/checkout pick the ref")
    base = _fetched(project, pull.base.sha)
    with suppress(SykliError):
        return git.output("merge-base", base, "HEAD").decode().strip()
    return base  # The base's own changes then count too, which can only name more tasks.


def _fetched(project: Project, commit: str) -> str:
    git = project.git
    with suppress(SykliError):
        return git.commit(commit)
    options = ["--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head"]
    # A depth would cut the history of a full clone.
    if git.output("rev-parse", "--is-shallow-repository").strip() == b"true":
        options.append("--depth=1")
    git.output("fetch", *options, "--", "origin", commit, env={"GIT_TERMINAL_PROMPT": "0"})
    return git.commit(commit)
