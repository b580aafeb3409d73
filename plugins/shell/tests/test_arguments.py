import os


def test_the_arguments_of_a_declared_tool_are_not_taken_for_programs(project, tmp_path):
    env = {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    project.write("a")
    project.task("tool", "git version", inputs=["a"], tools=["git --version"])
    project.task("wrapper", "xargs true version", inputs=["a"], tools=["git --version"])
    project.run(env=env)
    (tmp_path / "version").touch(0o755)
    assert project.run(env=env).executed == ["wrapper"]
