import contextlib
import json
import os
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from user_project import PROCESSES, ROOT, Project, uuid, wait_until


def test_a_bundle_runs_alone_after_losing_its_permissions(project: Project) -> None:
    project.write_matrix()
    figures = json.loads(project.run("bundle m.yaml --out made --json --quiet"))
    assert figures["most_shards"] == 3
    assert figures["stored_bytes"] < 110_000 < 600_000 < figures["cell_bytes"]
    moved = (project.folder / "made").rename(project.folder / "moved")
    for gone in ["store", "source"]:
        shutil.rmtree(project.folder / gone)
    for file in moved.glob("files/*/*"):
        file.chmod(0o444)
    libraries = subprocess.run(
        ["ldd", moved / "bin/matrix"], capture_output=True, text=True, check=True
    ).stdout
    places = [line.split(" => ")[-1].strip() for line in libraries.splitlines() if "/" in line]
    assert [place for place in places if not place.startswith((str(moved), "/lib", "/usr/lib"))] == []

    project.run("bench moved --out timed", program=moved / "bin/matrix")
    project.run("report moved timed --out merged.json")
    project.assert_timed_once("merged.json")
    assert not (project.folder / "store").exists()


def test_shards_keep_baselines_with_their_cells_and_merge(project: Project) -> None:
    project.write_matrix("gates: {slowdown: 5%}")
    project.run("bundle m.yaml --out bundle")
    for shard in [1, 2]:
        project.run(f"bench bundle --shard {shard}/2 --out {shard}")
    assert [axes for axes, cell in project.cells("2").items() if cell["timings"]] == ["b1", "b2"]
    assert len(project.starts()) == 6 * PROCESSES
    project.run("report 2 1 --out merged.json")
    project.assert_timed_once("merged.json")
    assert "Gates passed" in project.run("compare merged.json merged.json")
    assert "shard 2/2 are not merged in" in project.run("compare merged.json 1", status=1)
    assert "no cells to time" in project.run("bench bundle --shard 4/4 --out 4")
    assert "I from 1 to N" in project.run("bench bundle --shard 0/2", status=2)


def test_every_visible_gpu_works_at_once(project: Project) -> None:
    project.write_matrix(gpu=True)
    project.run("bundle m.yaml --out bundle")
    assert "no NVIDIA GPU" in project.run("bench bundle --out none", status=3)
    project.give_gpus("H100", "H100", "H100", "A100")
    project.give_cuda_order(0, 1, 2, 3)
    (project.folder / "hold").touch()
    run = project.start("bench bundle --out timed", CUDA_VISIBLE_DEVICES="0,2,3")
    wait_until(lambda: len(project.starts()) >= 3)
    assert sorted(gpu for _, _, gpu, _ in project.starts()) == [uuid(0), uuid(2), uuid(3)]
    (project.folder / "hold").unlink()
    project.finish(run)
    project.assert_timed_once("timed", gpus=2)
    assert len({(group, gpu) for group, _, gpu, _ in project.starts()}) == 3 * 2


@pytest.mark.parametrize(
    ("variables", "timed_on"),
    [
        ({"CUDA_VISIBLE_DEVICES": "0"}, ["fast"]),
        ({"CUDA_VISIBLE_DEVICES": "1"}, ["slow"]),
        ({}, ["fast", "slow"]),
        ({"CUDA_VISIBLE_DEVICES": "0", "CUDA_DEVICE_ORDER": "PCI_BUS_ID"}, ["slow"]),
        ({"CUDA_VISIBLE_DEVICES": uuid(0)}, ["slow"]),
    ],
)
def test_gpus_are_numbered_as_cuda_numbers_them(
    project: Project, variables: dict[str, str], timed_on: list[str]
) -> None:
    project.write_matrix(groups="a", gpu=True)
    project.give_gpus("slow", "fast")
    project.give_cuda_order(1, 0)
    project.environment |= variables
    project.run("run m.yaml --out out")
    assert [run["gpu"]["name"] for run in project.cells("out")["a1"]["timings"]] == timed_on


def test_a_driver_that_is_too_old_is_a_skip(project: Project) -> None:
    project.write_matrix(groups="a", gpu=True)
    project.run("bundle m.yaml --out bundle")
    for file in (project.folder / "bundle").glob("*.json"):
        file.write_text(file.read_text().replace('"cuda_version":""', '"cuda_version":"13.0"'))
    project.give_gpus("H100")
    assert "CUDA 13 needs driver 580.65.06" in project.run("bench bundle --out timed")
    assert project.starts() == []


def test_a_cell_that_fails_on_the_node_stays_failed_when_merged(project: Project) -> None:
    project.write_matrix()
    project.run("bundle m.yaml --out bundle")
    project.run("bench bundle --out timed", status=3, FAILING="b 2")
    project.run("report bundle timed --out merged.json")
    failed = {
        axes: cell["reason"] for axes, cell in project.cells("merged.json").items() if cell["status"] != "ok"
    }
    assert failed == {"b2": "its benchmark exited with status 7"}


def test_only_a_bundle_is_replaced(project: Project) -> None:
    project.write_matrix(groups="a")
    assert "is not a bundle" in project.run("bundle m.yaml --out source", status=2)
    project.run("bundle m.yaml --out bundle")
    project.run("bundle m.yaml --out bundle/")
    (project.folder / "bundle/notes.txt").touch()
    assert "notes.txt" in project.run("bundle m.yaml --out bundle", status=2)


@pytest.mark.parametrize("sample", ["bundle-1", "bundle-2"])
def test_each_format_runs(project: Project, sample: str) -> None:
    shutil.copytree(ROOT / "tests/data" / sample, project.folder / "bundle")
    project.run("bench bundle --out timed")
    project.assert_timed_once("timed", cells=2)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        ("files/*/size.txt", "\n", "0", "is not what was packed"),
        ("bundle.json", '"format":1', '"format":99', "has format 99"),
        ("bundle.json", '"name":"size.txt"', '"name":"../size.txt"', "leads out of the bundle"),
        ("bundle.json", '"file":0', '"file":99', "is file 99"),
        ("bundle.json", "}]}", "", "not valid JSON"),
    ],
)
def test_a_damaged_bundle_is_refused(project: Project, name: str, old: str, new: str, message: str) -> None:
    file = next(shutil.copytree(ROOT / "tests/data/bundle-1", project.folder / "bundle").glob(name))
    file.write_text(file.read_text().replace(old, new))
    assert message in project.run("bench bundle --out timed", status=2)
    assert project.starts() == []


def test_ctrl_c_ends_the_wait_for_a_locked_history(project: Project) -> None:
    history = project.folder / "history.sqlite"
    with contextlib.closing(sqlite3.connect(history)) as other_writer:
        other_writer.execute("BEGIN EXCLUSIVE")
        run = project.start("history history.sqlite")
        open_files = Path(f"/proc/{run.pid}/fd")
        wait_until(lambda: str(history) in map(os.path.realpath, open_files.iterdir()))
        run.send_signal(signal.SIGINT)
        assert run.wait(timeout=20) == 130


def test_a_shard_that_is_tried_again_no_longer_fails(project: Project) -> None:
    project.write_matrix()
    project.run("bundle m.yaml --out bundle")
    project.run("bench bundle --out first", status=3, FAILING="b 2")
    project.run("bench bundle --out again")
    project.run("report first again --out merged.json")
    assert {cell["status"] for cell in project.cells("merged.json").values()} == {"ok"}


def test_a_regression_is_told_once_and_found_in_the_history(project: Project) -> None:
    project.write_matrix("gates: {slowdown: 5%, growth: 1%}", groups="a")
    nightly = "run m.yaml --out night --check --history past/history.sqlite"
    assert "first run in the history" in project.run(nightly)
    for noise in ["101", "99"]:
        project.run(nightly, SLOWER=noise)
    (project.folder / "source/edit.txt").touch()
    assert "Gates failed: slowdown in 2 cells\n\nFailed: project source " in project.run(
        nightly, status=1, SLOWER="120"
    )
    assert 'failures="2"' in (project.folder / "night/gates.xml").read_text()
    assert "Ship" not in (project.folder / "night/report.md").read_text()
    assert "it began with run 4" in project.run(nightly, status=1, SLOWER="121")
    assert "Run 4 of" in project.run("history past/history.sqlite --accept 4 --reason safer")
    project.run(nightly, SLOWER="119")
    steps = json.loads(project.run("history past/history.sqlite --json"))["steps"]
    assert [(step["run"], step["before"], step["after"]) for step in steps] == [(4, 100, 120), (4, 200, 240)]
    assert steps[0]["changes"][0]["what"] == "project source"
    assert 'id="block-history"' in (project.folder / "night/report.html").read_text()
    overwrite = "report night --history past/history.sqlite --format html --out past/history.sqlite"
    assert "is one of the inputs" in project.run(overwrite, status=2)
    assert "size 2 in place of size 1" in project.run("run m.yaml --out night --check", status=1)
    assert "--no-bench was given" in project.run("run m.yaml --out night --check --no-bench", status=1)
