"""Runs every example of the manual, page by page and in order, and compares what it prints with the page.

Needs the target `tests` built, the registries, and a store that has run smoke.yaml: .ci/run does all that.
"""

import functools
from collections.abc import Callable
from pathlib import Path

import pytest
import stand_ins
from pages import PAGES, Example, blocks, examples, shows

# Each table's keys are parts of "PAGE: FIRST LINE".
EXCUSED = {
    "README.md: scripts/test": "CI runs it as a step of its own",
    "install.md: pipx": "scripts/release installs the wheel so, and CI runs that",
    "install.md: uvx": "scripts/release runs the wheel so, and CI runs that",
}
# Those that exit with 1, as they are meant to.
FINDS_A_FAULT = [
    "matrix diff bitsandbytes==0.45.5 bitsandbytes==0.46.0 --out",
    "matrix compare last-night bigger",
    "matrix inspect dist/*.whl --gpu",
    "matrix diff bitsandbytes==0.45.5 dist/*.whl --gpu",
    "-c 'import cufinufft'",
    "--size-budget 30MB",
    "--out second-night",
]
# What would take gigabytes or minutes gives way to what this machine and its store hold.
REPLACED = {
    "matrices/cuda11.yaml": "matrices/smoke.yaml",
    "cuda12": "smoke",
    "local --only cudnn=9.19.0": f"local --only cudnn={stand_ins.installed_cudnn()}",
    "FROM debian:12-slim": "FROM matrix-base:bookworm",
}
EXAMPLES = [example for page in PAGES for example in examples(page)]


@pytest.fixture(scope="module")
def folder_of(tmp_path_factory: pytest.TempPathFactory) -> Callable[[str], Path]:
    @functools.cache
    def made(page: str) -> Path:
        folder = tmp_path_factory.mktemp(page)
        stand_ins.lay_out(page, folder)
        return folder

    return made


def command_for(example: Example, folder: Path) -> str:
    match example.language:
        case "sh":
            return functools.reduce(lambda text, pair: text.replace(*pair), REPLACED.items(), example.text)
        case "yaml":
            return stand_ins.use_yaml(example.text, folder)
        case "ini":
            (folder / "known-losses.txt").write_text(example.text)
            return "matrix diff app.whl app.whl --allow known-losses.txt"
        case "toml":
            return stand_ins.use_cibuildwheel(example.text, folder)
        case "cmake":
            return stand_ins.use_cmake(example.text, folder)
    pytest.fail(f"nothing runs an example in {example.language}: add a way, or excuse it")


@pytest.mark.parametrize("example", EXAMPLES, ids=str)
def test_example(example: Example, folder_of: Callable[[str], Path]) -> None:
    for part, reason in EXCUSED.items():
        if part in str(example):
            pytest.skip(f"{example}: {reason}")
    if example.needs_gpu:
        pytest.skip(str(example))
    folder = folder_of(example.page)
    done = stand_ins.shell(command_for(example, folder), folder)
    assert done.returncode == any(part in str(example) for part in FINDS_A_FAULT), done.stdout + done.stderr
    if example.text.startswith("export "):
        (folder / "exports.sh").write_text(example.text)
    assert example.output is None or shows(example.output, done.stdout), done.stdout


def test_other_output_than_the_pages_is_caught() -> None:
    shown = "size  … MB\n…\nlost  642\n"
    assert shows(shown, "size 1.5 MB\nfiles 2\nlost    642\n")
    for printed in [
        "size 1.5 GB\nlost 642\n",
        "size 1.5 MB\nlost 6420\n",
        "size 1.5 MB\nlost 642\nmore\n",
        "",
    ]:
        assert not shows(shown, printed)


def test_no_page_shows_output_that_is_not_compared() -> None:
    plain = [block.page for page in PAGES for block in blocks(page) if block.language == "text"]
    assert not plain


@pytest.mark.parametrize("part", [*EXCUSED, *FINDS_A_FAULT, *REPLACED])
def test_each_exception_is_still_needed(part: str) -> None:
    assert any(part in str(example) or part in example.text for example in EXAMPLES)
