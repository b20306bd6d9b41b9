"""The shell commands of the pipelines in examples/ci, on a small project in place of the nightly matrix."""

import json
import re
import shutil
import subprocess
import textwrap

import pytest
import yaml
from user_project import MATRIX, ROOT, Project

EXAMPLES = ROOT / "examples/ci"


def block(text: str, key: str) -> str:
    """What is indented below the first such key."""
    found = re.search(rf"^( *){key}:.*\n((?:\1 .*\n|\n)*)", text, re.MULTILINE)
    assert found, key
    return textwrap.dedent(found[2])


def github_commands(job: str, workflow: str = "github-nightly.yml") -> list[str]:
    steps = yaml.safe_load((EXAMPLES / workflow).read_text())["jobs"][job]["steps"]
    return [step["run"] for step in steps if "run" in step]


def shell(project: Project, command: str, **variables: str) -> None:
    result = subprocess.run(
        ["bash", "-e", "-o", "pipefail", "-c", command],
        cwd=project.folder,
        env=project.environment | variables,
        capture_output=True,
        text=True,
        check=False,
        timeout=180,
    )
    assert result.returncode == 0, command + result.stdout + result.stderr


@pytest.fixture
def checkout(project: Project) -> Project:
    project.write_matrix("gates: {required: all, growth: 1%}", groups="a, b", gpu=True)
    (project.folder / "ci").mkdir()
    (project.folder / "m.yaml").rename(project.folder / "ci/nightly.yaml")
    (project.folder / "source").rename(project.folder / "ci/source")
    (project.folder / "tools/matrix/scripts").mkdir(parents=True)
    project.write_program("tools/matrix/scripts/matrix", f'#!/bin/sh\nexec "{MATRIX}" "$@"\n')
    project.give_gpus("$GPU")
    return project


def test_the_nightly_matrix_is_valid(project: Project) -> None:
    shutil.copy(EXAMPLES / "nightly.yaml", project.folder)
    plan = project.start("plan nightly.yaml --offline --json --quiet").communicate()[0]
    assert len(json.JSONDecoder().raw_decode(plan)[0]["cells"]) == 4, plan


def test_githubs_runner_never_holds_the_store_the_bundle_and_its_tar(checkout: Project) -> None:
    places = {"store": "store/**/shared.bin", "bundle": "bundle/**/shared.bin", "tar": "bundle.tar"}
    held = []
    for command in github_commands("build"):
        shell(checkout, command)
        held.append({place for place, pattern in places.items() if any(checkout.folder.glob(pattern))})
    assert held == [{"store", "bundle"}, {"bundle"}, {"bundle", "tar"}]

    shutil.copy(checkout.folder / "bundle.tar", checkout.folder / "artifact")
    for shard in ["1", "2"]:
        for command in github_commands("bench"):
            shutil.copy(checkout.folder / "artifact", checkout.folder / "bundle.tar")
            shell(checkout, command.replace("${{ matrix.shard }}", shard), GPU="t4")
        shutil.move(checkout.folder / "results", checkout.folder / "timed" / shard)
    shutil.rmtree(checkout.folder / "bundle")
    for command in github_commands("judge"):
        shell(checkout, command, GITHUB_STEP_SUMMARY="summary.md")
    checkout.assert_timed_once("tonight", cells=4)


def test_a_pull_request_is_compared_with_the_merges_parent(project: Project) -> None:
    """Main grew after the pull request was opened. That growth is not the pull request's."""
    project.write_program("matrix", f'#!/bin/sh\nexec "{MATRIX}" "$@"\n')
    shell(
        project,
        """
        git() { command git -c user.name=test -c user.email=test@example.org "$@"; }
        git init --quiet --initial-branch main new && cd new && mkdir -p ci tools/matrix/scripts
        cp ../matrix tools/matrix/scripts
        echo '{axes: {kind: a}, backend: host, gates: {growth: 1%},
               project: {source: ., build: "head -c $(cat size) /dev/zero >library", artifacts: library}
              }' >ci/nightly.yaml
        echo 1000 >ci/size && git add . && git commit --quiet -m start && git branch request
        echo 2000 >ci/size && git commit --quiet -am "main grows"
        git checkout --quiet request && touch notes && git add notes && git commit --quiet -m request
        git checkout --quiet --detach main && git merge --quiet --no-ff request -m merge
        """,
    )
    for command in github_commands("gates", "github-pull-request.yml"):
        shell(project, command, GITHUB_STEP_SUMMARY="summary.md")
    assert (project.folder / "old/ci/size").read_text() == "2000\n"
    assert (project.folder / "summary.md").read_text().startswith("## Gates passed")


def test_no_cells_file_is_in_a_gitlab_artifact(checkout: Project) -> None:
    checkout.write_program(
        "tools/matrix/scripts/pack", f'#!/bin/sh\nmkdir -p "$1/bin"\nln -s "{MATRIX}" "$1/bin"\n'
    )
    (checkout.folder / "tools/matrix/build/env/bin").mkdir(parents=True)
    checkout.write_program("tools/matrix/build/env/bin/micromamba", "")
    for name, gpu in [("pack", ""), ("bench", "t4"), ("bench", "a100"), ("judge", "")]:
        job = block((EXAMPLES / "gitlab-ci.yml").read_text(), name)
        shutil.rmtree(checkout.folder / "store", ignore_errors=True)
        shell(checkout, re.sub(r"^- ", "", block(job, "script"), flags=re.MULTILINE), GPU=gpu)
        patterns = re.findall(r"paths: \[(.*)\]", block(job, "artifacts"))[0].split(", ")
        for pattern in patterns:
            uploaded = list(checkout.folder.glob(pattern))
            assert uploaded, pattern
            assert [file for path in uploaded for file in path.rglob("shared.bin")] == []
    checkout.assert_timed_once("tonight", cells=4, gpus=2)
