import json

from sykli_core import Patterns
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


def test_modules_follow_their_dependencies(project):
    write_modules(project)
    assert project.sykli("init").code == 0
    tasks = {task["name"]: task for task in json.loads(project.read("sykli.json"))["tasks"]}
    assert {name: task.get("after") for name, task in tasks.items()} == {
        "verify:app": ["verify:core"],
        "verify:core": None,
    }


def test_an_edit_reruns_only_its_module(project):
    needs("mvn")
    write_modules(project)
    project.sykli("init")
    quick = {"MAVEN_OPTS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    first = project.run(env=quick)
    assert (first.code, first.executed) == (0, ["verify:app", "verify:core"]), first.stderr
    project.write("core/README.md", "Prose.")
    project.write("app/src/main/java/App.java", "class App { int value = Core.two; }")
    second = project.run(env=quick)
    assert (second.code, second.cached) == (1, ["verify:core"])


def test_a_broken_pom_is_named(project):
    project.write("pom.xml", "<project>")
    done = project.sykli("init")
    assert done.code == 1
    assert "pom.xml is not valid XML" in done.stderr


def test_a_module_beside_its_parent_is_declared_once(project):
    modules = "<packaging>pom</packaging><modules><module>../app</module></modules>"
    project.write("parent/pom.xml", pom("all", modules, parent=False))
    project.write("app/pom.xml", pom("app"))
    assert project.sykli("init").code == 0
    [task] = json.loads(project.read("sykli.json"))["tasks"]
    matches = Patterns(task["inputs"], task["workdir"]).matches
    assert all(map(matches, ["parent/pom.xml", "app/src/main/resources/a.md"]))
    assert not any(map(matches, ["app/README.md", "app/target/pom.xml"]))
