"""`matrix bisect`, among stand-ins for cuDNN's releases in a package index."""

import math

import pytest
from conftest import World

RELEASES = [f"9.{minor}.0" for minor in range(1, 13)]
PIP = ["--source", "cudnn=pip"]


def publish(world: World, slow: tuple[str, ...] = ()) -> None:
    for version in RELEASES:
        folder = world.cudnn(version, 300 if version in slow else 100)
        files = {f"nvidia/cudnn/{file.relative_to(folder)}": file.read_bytes() for file in folder.glob("*/*")}
        world.publish("nvidia_cudnn_cu13", version + ".7", dict(files), "manylinux2014_x86_64")


@pytest.mark.parametrize("first", [2, 7, 12])
def test_it_finds_the_first_failing_release_in_few_steps(world: World, first: int) -> None:
    publish(world)
    found = world.json("bisect", "cudnn=9.1..9.12", *PIP, "--out", "bug", "--", "./app", 90_000 + 100 * first)
    assert (found["last_good"], found["first_bad"]) == (f"9.{first - 1}.0", f"9.{first}.0")
    assert len(found["tried"]) == len(world.seen()) <= math.ceil(math.log2(len(RELEASES))) + 2
    readme = (world.folder / "bug/README.md").read_text()
    assert f"The first failing cudnn is 9.{first}.0" in readme
    assert "glibc" in readme
    assert found["repeat"].startswith(f"matrix run --axis cudnn=9.{first - 1}.0,9.{first}.0 -- ./app")


def test_it_finds_the_first_slower_release_and_keeps_both_kernels(world: World) -> None:
    publish(world, slow=tuple(RELEASES[4:]))
    world.add_gpu()
    found = world.json("bisect", "cudnn=9.3..9.7", *PIP, "--out", "bug", "--", "./app")
    assert (found["fault"], found["case_name"], found["first_bad"]) == ("slower", "GPU time", "9.5.0")
    assert "300.0 µs" in (world.folder / "bug/kernels/9.5.0.txt").read_text()
    assert "100.0 µs" in (world.folder / "bug/kernels/9.4.0.txt").read_text()


def test_the_bug_report_holds_no_secret_of_the_environment(world: World) -> None:
    publish(world)
    world.variables["HF_TOKEN"] = "hf_not-for-a-bug-report"
    leaking = ["sh", "-c", 'echo "logged in with $HF_TOKEN" >&2; ./app 90200']
    said = world.run("bisect", "cudnn=9.1..9.2", *PIP, "--out", "bug", "--", *leaking)
    assert said.startswith("The first failing cudnn is 9.2.0; the last good one is 9.1.0\nWith 9.2.0: ")
    written = "".join(file.read_text() for file in (world.folder / "bug").rglob("*.*"))
    assert "logged in with ***" in written
    assert "hf_not" not in said + written


def judging(script: str) -> list[str]:
    return ["--", "sh", "-c", f"./app; case $(tail -n 1 seen) in {script} esac"]


def test_a_release_that_cannot_be_judged_is_a_suspect(world: World) -> None:
    publish(world)
    found = world.json(
        "bisect", "cudnn=9.1..9.5", *PIP, *judging("90300) exit 125;; 90[45]00) exit 1;;"), status=1
    )
    assert (found["last_good"], found["undecided"], found["first_bad"]) == ("9.2.0", ["9.3.0"], "9.4.0")


def test_results_that_are_not_monotonic_are_told(world: World) -> None:
    publish(world)
    found = world.json("bisect", "cudnn=9.1..9.5", "--all", *PIP, *judging("90[25]00) exit 1;;"))
    assert (found["first_bad"], found["monotonic"]) == ("9.2.0", False)
    said = world.run("bisect", "cudnn=9.2..9.4", *PIP, *judging("90200) exit 1;;"), status=1)
    assert said.startswith("Nothing to bisect: cudnn 9.2.0 is bad itself")
    assert "bisect cudnn=9.4.0..9.2.0" in said
    assert "9.4.0 is no worse than 9.3.0" in world.run(
        "bisect", "cudnn=9.3..9.4", *PIP, "--", "./app", status=1
    )


def test_a_python_package_is_bisected_too(world: World) -> None:
    for minor in range(6):
        world.publish("greeter", f"0.{minor + 1}", {"greeter.py": f"assert {minor} < 3"})
    found = world.json("bisect", "greeter=0.1..0.6", "--", "python3", "-c", "import greeter")
    assert (found["last_good"], found["first_bad"]) == ("0.3", "0.4")


def test_mistakes_are_named_and_the_users_files_stay(world: World) -> None:
    publish(world)
    assert "AXIS=GOOD..BAD" in world.run("bisect", "cudnn=9.1", "--", "./app", status=2)
    assert "they have 9.1.0 to 9.12.0" in world.run(
        "bisect", "cudnn=9.1..9.99", *PIP, "--", "./app", status=2
    )
    assert "no part of an earlier" in world.run(
        "bisect", "cudnn=9.1..9.2", "--out", ".", "--", "./app", status=2
    )
    assert (world.folder / "app").exists()
