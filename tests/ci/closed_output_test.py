import json

from user_project import Project


def test_a_reader_that_has_gone_loses_neither_the_history_nor_the_gates(project: Project) -> None:
    project.write_matrix("gates: {size_budget: 1MB}", groups="a")
    process = project.start("run m.yaml --out night --check --history history.sqlite")
    assert process.stdout is not None
    process.stdout.close()
    assert process.wait(timeout=180) == 3
    assert json.loads((project.folder / "night/gates.json").read_text())["passed"]
    assert len(json.loads(project.run("history history.sqlite --export 1"))["cells"]) == 2
