import json

import pytest

from sykli_core.testing import needs


def pom(artifact, body="", *, parent=True):
    group = "<groupId>demo</groupId><version>1</version>"
    origin = f"<parent>{group}<artifactId>all</artifactId></parent>" if parent else group
    return (
        '<project xmlns="http://maven.apache.org/POM/4.0.0"><modelVersion>4.0.0</modelVersion>'
        f"{origin}<artifactId>{artifact}</artifactId>{body}</project>"
    )


def write_modules(project):
    core = (
        "<dependencies><dependency><groupId>demo</groupId><artifactId>core</artifactId>"
        "<version>1</version></dependency></dependencies>"
    )
    settings = (
        "<packaging>pom</packaging><modules><module>app</module><module>core</module></modules>"
        "<properties><maven.compiler.source>8</maven.compiler.source>"
        "<maven.compiler.target>8</maven.compiler.target></properties>"
        f"<dependencyManagement>{core.replace('core', 'app')}</dependencyManagement>"
    )
    project.write(".gitignore", "target/\n")
    project.write("pom.xml", pom("all", settings, parent=False))
    project.write("core/pom.xml", pom("core").encode("utf-16"))
    project.write("app/pom.xml", pom("app", core))
    project.write("core/src/main/java/Core.java", "public class Core { public static int one; }")
    project.write("app/src/main/java/App.java", "class App { int value = Core.one; }")


def each(project, *entries):
    project.write("sykli.json", json.dumps({"schema": "sykli-contract.v1", "tasks": entries}))


def listed(project):
    return project.sykli("list", "--json").tasks


def workflow(project, *commands):
    steps = "".join(f"      - run: {json.dumps(command)}\n" for command in commands)
    job = f"jobs:\n  checks:\n    runs-on: ubuntu-latest\n    steps:\n{steps}"
    project.write(".github/workflows/ci.yml", f"on: pull_request\n{job}")


def init(project, **how):
    """The entries that `init` writes, and what it says."""
    done = project.sykli("init", "--force", **how)
    assert done.code == 0, done.stderr
    return json.loads(project.read("sykli.json"))["tasks"], done.stdout + done.stderr


def test_each_gives_the_modules_in_dependency_order(project):
    write_modules(project)
    each(project, {"name": "verify", "each": "maven", "after": ["^verify"]})
    assert {name: task.get("after") for name, task in listed(project).items()} == {
        "verify:all": None,
        "verify:app": ["verify:all", "verify:core"],
        "verify:core": ["verify:all"],
    }
    (project / "core/pom.xml").unlink()
    assert "lists the module 'core', which has no POM" in project.sykli("list").stderr


def test_one_task_covers_every_kind_of_module(project):
    modules = "<module>it</module><module>alt/java.xml</module>"
    profile = "<profiles><profile><modules><module>extra</module></modules></profile></profiles>"
    body = f"<name>Bj&oslash;rn &amp; co</name><modules>{modules}</modules>{profile}"
    project.write("pom.xml", '\n<?xml version="1.0"?>\n' + pom("all", body, parent=False))
    project.write("it/pom.xml", pom("it", "<packaging>pom</packaging>"))
    project.write("alt/java.xml", pom("alt"))
    tasks, said = init(project)
    assert tasks == [{"name": "verify", "run": "mvn -B clean verify", "ecosystem": "maven"}]
    assert "covers the modules it, alt/java.xml" in said and "decides on these: extra" in said
    each(project, {"name": "test", "each": "maven"})
    assert list(listed(project)) == ["test:all", "test:it", "test:alt"]


@pytest.mark.parametrize(
    ("command", "runs"),
    [
        ("mvn -B install -P ci --file pom.xml", ["mvn -B -P ci --file pom.xml clean verify"]),
        ("mvn test -pl app", ["mvn -B clean verify"]),
        ("mvn test -pl app -Pa", ["mvn -B -pl app -Pa -am clean test", "mvn -B clean verify"]),
        ("mvn -B verify coveralls:report", ["mvn -B clean verify"]),
        ("mvn spotless:check", ["mvn -B spotless:check", "mvn -B clean verify"]),
        ("mvn -ntp", ["mvn -B -ntp clean verify pmd:check"]),
        ("mvn -Pci deploy", ["mvn -B clean verify"]),
    ],
)
def test_the_commands_of_ci_keep_their_flags_and_install_nothing(project, command, runs):
    needs("mvn")
    goals = "<build><defaultGoal>install pmd:check</defaultGoal></build>"
    project.write("pom.xml", pom("all", goals, parent=False))
    workflow(project, command)
    assert sorted(task["run"] for task in init(project)[0]) == sorted(runs)


def test_the_wrapper_is_used_once_it_has_nothing_to_download(project, tmp_path):
    project.write("pom.xml", pom("all", parent=False))
    project.write("mvnw", executable=True)
    settings = "distributionType=only-script\ndistributionUrl=file:/apache-maven-3.9.9-bin.zip\n"
    project.write(".mvn/wrapper/maven-wrapper.properties", settings)
    env = {"MAVEN_USER_HOME": str(tmp_path / "m2")}
    (task,), said = init(project, env=env)
    assert task["run"].startswith("mvn ") and "would download" in said
    project.write(str(tmp_path / "m2/wrapper/dists/apache-maven-3.9.9/1a2b/bin/mvn"))
    assert init(project, env=env)[0][0]["run"].startswith("./mvnw ")


def test_an_edit_reruns_only_its_module(project):
    needs("mvn")
    write_modules(project)
    each(project, {"name": "verify", "each": "maven"}, {"name": "verify:all", "enabled": False})
    quick = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    first = project.run(env=quick)
    assert (first.code, first.executed) == (0, ["verify:app", "verify:core"]), first.stderr
    project.write("README.md", "Prose.")
    project.write("app/src/main/java/App.java", "class App { int value = Core.two; }")
    second = project.run(env=quick)
    assert (second.code, second.cached) == (1, ["verify:core"])


def test_a_broken_pom_is_named(project):
    project.write("pom.xml", "<project>")
    done = project.sykli("init")
    assert done.code == 1
    assert "pom.xml is not valid XML" in done.stderr


def test_a_module_beside_its_parent_is_built_once(project):
    modules = "<packaging>pom</packaging><modules><module>../app</module></modules>"
    project.write("parent/pom.xml", pom("all", modules, parent=False))
    project.write("app/pom.xml", pom("app"))
    assert [task["workdir"] for task in init(project)[0]] == ["parent"]


def test_prose_beside_the_pom_reruns_nothing(project):
    needs("mvn")
    write_modules(project)
    each(project, {"name": "build", "each": "maven"})
    project.write("core/README.md", "Earlier prose.")
    quick = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    project.run("build:core", env=quick)
    project.write("core/README.md", "Prose.")
    assert project.run("build:core", env=quick).cached == ["build:core"]


@pytest.mark.parametrize(("versions", "flag"), [((8, 25), ""), ((8,), " -D java.version=8")])
def test_jobs_for_several_versions_of_java_give_one_task(project, versions, flag):
    needs("mvn")
    project.write("pom.xml", pom("all", parent=False))
    jobs = {f"java{n}": {"steps": [{"run": f"mvn test -D java.version={n}"}]} for n in versions}
    project.write(".github/workflows/ci.yml", json.dumps({"on": "push", "jobs": jobs}))
    assert [task["run"] for task in init(project)[0]] == [f"mvn -B{flag} clean test"]


def test_builds_that_would_clean_each_other_become_one(project):
    needs("mvn")
    project.write("pom.xml", pom("all", parent=False))
    runs = ("mvn clean compile", "mvn test", "mvn clean package -D maven.test.skip=true")
    jobs = {"a": {"steps": [{"run": run} for run in runs]}}
    project.write(".github/workflows/ci.yml", json.dumps({"on": "push", "jobs": jobs}))
    assert [task["run"] for task in init(project)[0]] == ["mvn -B clean package"]


def test_builds_with_different_profiles_run_in_turn(project):
    project.write("pom.xml", pom("all", parent=False))
    workflow(
        project, "mvn -X compile --file pom.xml", "mvn -X test --file pom.xml", "mvn -Pit verify"
    )
    (task,) = init(
        project,
    )[0]
    assert task["run"] == ["mvn -B -X --file pom.xml clean test", "mvn -B -Pit clean verify"]
