"""Turns the Maven commands that a project runs into tasks that only check."""

import os
import re
from glob import escape, glob

from msgspec.structs import replace

from sykli_core import Task, join
from sykli_core.ecosystems import Layout, Step

from .reactor import default_goals

#: A word with its quotes, which the task keeps.
_WORD = re.compile(r"""(?:\\.|'[^']*'|"(?:\\.|[^"\\])*"|[^\s'"\\])+""")
_TAKES_VALUE = re.compile(
    r"-(?:[DPTbflst]|pl|rf|gs|gt)|--(?:define|activate-profiles|threads|builder|file|log-file"
    r"|(?:global-)?(?:settings|toolchains)|projects|resume-from|color)"
)
_PHASES = ("compile", "test-compile", "test", "package", "integration-test", "verify")
_CHECKING_GOAL = re.compile(
    r"clean|validate|jacoco:report|.+:(?:(?:.*-)?check|validate|verify|enforce|analyze.*|cmp|test"
    r"|integration-test|javadoc|checkstyle|spotbugs|pmd)(?:@.*)?"
)
_JAVA = re.compile(r" -D ?(?:maven\.compiler\.(?:source|target|release)|java\.version)=(\S+)")
_SKIPS_TESTS = re.compile(r"(?:-D)?(?:skipTests|maven\.test\.skip)(?:=true)?")


def program_for(layout: Layout, folder: str, wrapper: str = "./mvnw") -> str:
    """The wrapper if it has nothing to download, and otherwise `mvn`."""
    top = join(folder, wrapper).rpartition("/")[0]
    settings = layout.text(join(top, ".mvn/wrapper/maven-wrapper.properties"))
    release = re.search(r"(?m)^distributionUrl\s*=.*/([^/\s]+)-bin\.(?:zip|tar\.gz)\s*$", settings)
    can_start = re.search(r"(?m)^distributionType\s*=\s*only-script", settings) or layout.exists(
        join(top, ".mvn/wrapper/maven-wrapper.jar")
    )
    if not (release and can_start and os.access(f"{layout.folder}/{join(top, 'mvnw')}", os.X_OK)):
        return "mvn"
    home = os.environ.get("MAVEN_USER_HOME") or os.path.expanduser("~/.m2")
    # The script and the jar unpack it to different depths.
    unpacked = f"{escape(home)}/wrapper/dists/{escape(release[1])}"
    return (
        wrapper if glob(f"{unpacked}/*/bin/mvn") or glob(f"{unpacked}-bin/*/*/bin/mvn") else "mvn"
    )


def adopt(layout: Layout, step: Step, notes: list[str]) -> list[Task] | None:
    """A folder's builds become one task, since each `clean` removes what the others made."""
    if not (own := _translate(layout, step, notes)) or not _cleans(own[0]):
        return own
    near = (each for each in layout.steps if (each.folder, each.env) == (step.folder, step.env))
    plain = (each for each in near if not re.search(r"[;&|<>`$\n]", each.command))
    builds = [
        task for each in plain for task in _translate(layout, each, []) or () if _cleans(task)
    ]
    commands = tuple(dict.fromkeys(task.command for task in builds))
    is_tested = any(task.name != "build" and " -pl " not in task.command for task in builds)
    if not (is_tested or re.search(r" (-P|-f|--file|--activate-profiles)", " ".join(commands))):
        return []  # The usual build does their work, and tests every module.
    if own[0] not in builds or len(commands) < 2:
        return own
    return [replace(max(builds, key=lambda task: task.name), run=commands)]


def _cleans(task: Task) -> bool:
    return "clean" in task.command.split()


def _translate(layout: Layout, step: Step, notes: list[str]) -> list[Task] | None:
    # Jobs that differ in the version of Java repeat one check, on JDKs that are not all here.
    versions = {found[1] for each in layout.steps for found in _JAVA.finditer(each.command)}
    command = _JAVA.sub("", step.command) if len(versions) > 1 else step.command
    program, *words = _WORD.findall(command) or [""]
    if program != "mvn" and program.rpartition("/")[2] != "mvnw":
        return None
    options: list[str] = []
    goals: list[str] = []
    pom = join(step.folder, "pom.xml")
    for before, word in zip(["", *words], words, strict=False):
        is_option = word.lstrip("'\"").startswith("-") or _TAKES_VALUE.fullmatch(before)
        (options if is_option else goals).append(word)
        if before in ("-f", "--file"):
            pom = join(step.folder, word if word.endswith(".xml") else f"{word}/pom.xml")
    if not {"-v", "-version", "--version", "-h", "--help"}.isdisjoint(options):
        return []
    goals = goals or default_goals(layout, pom) or ["verify"]
    skips_tests = any(map(_SKIPS_TESTS.fullmatch, options))
    if "deploy" in goals or ("install" in goals and skips_tests):
        return []
    # `verify` is the last phase before `install`, which would leave jars in ~/.m2.
    goals = ["verify" if goal == "install" else goal for goal in goals]
    others = [goal for goal in goals if not (goal in _PHASES or _CHECKING_GOAL.fullmatch(goal))]
    notes += (
        f"no task runs the Maven goal {goal}, which may do more than check" for goal in others
    )
    goals = [goal for goal in goals if goal not in others]
    if set(goals) <= {"clean", "jacoco:report"}:
        return []
    # Each `clean` would remove what the others built, so one build does the work of them all.
    if _is_whole_build(step.command) and (last := _last_phase_with_tests(layout, step.folder)):
        if not _runs_tests(step.command):
            return []
        goals = [last if goal in _PHASES else goal for goal in goals]
    builds = set(_PHASES).intersection(goals)
    # Without `clean`, Maven trusts mtimes and keeps resources that have been deleted.
    goals = list(dict.fromkeys(["clean"] * bool(builds) + goals))
    if {"-B", "--batch-mode"}.isdisjoint(options):
        options.insert(0, "-B")
    # A jar in ~/.m2 could be another branch's.
    is_partial = any(re.match(r"-pl$|--projects\b", each) for each in options)
    if builds and is_partial and {"-am", "--also-make"}.isdisjoint(options):
        options.append("-am")
    tests = builds.intersection(_PHASES[2:]) and not skips_tests
    name = ("verify" if "verify" in goals else "test") if tests else "build" if builds else "lint"
    program = "mvn" if program == "mvn" else program_for(layout, step.folder, program)
    run = " ".join([program, *options, *goals])
    return [Task(name, run, workdir=step.folder or None, env=dict(step.env), ecosystem="maven")]


def _is_whole_build(command: str) -> bool:
    """Whether it names only phases, for all modules and with no profile."""
    names = "|".join(("clean", "install", *_PHASES))
    options = (
        r"-D ?\S+|-[BVqXeU]|-ntp|-fae|(-f|--file)[ =](\./)?pom\.xml|--(batch-mode|show-version"
        r"|no-transfer-progress|errors|quiet|update-snapshots|fail-at-end)"
    )
    return bool(re.fullmatch(rf"(\S*/)?mvnw?( +({options}|{names}))+", command))


def _runs_tests(command: str) -> bool:
    words = command.split()
    return not (
        {"install", *_PHASES[2:]}.isdisjoint(words) or any(map(_SKIPS_TESTS.fullmatch, words))
    )


def _last_phase_with_tests(layout: Layout, folder: str) -> str | None:
    """The latest phase of the folder's whole builds, if any of them runs the tests."""
    builds = [s.command for s in layout.steps if s.folder == folder and _is_whole_build(s.command)]
    words = {word for command in builds for word in command.split()}
    phases = [phase for phase in _PHASES[2:] if phase in words]
    is_tested = any(map(_runs_tests, builds))
    return ("verify" if "install" in words else phases[-1]) if is_tested else None
