"""Checks what the manual refers to: its links, and each command and flag, in prose too."""

import functools
import re
import subprocess
import sys
from pathlib import Path

import pytest
from pages import MATRIX, PAGES, ROOT, examples

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)


def anchors(page: Path) -> set[str]:
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def flags_in(text: str) -> set[str]:
    return set(re.findall(r"(?<!\S)--\w[\w-]*", text))


@functools.cache
def help_of(command: str) -> str:
    return subprocess.run([MATRIX, command, "--help"], capture_output=True, text=True).stdout


@each_page
def test_links_lead_somewhere(page: Path) -> None:
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists()
        assert not anchor or anchor in anchors(target)


@each_page
def test_commands_and_flags_exist(page: Path) -> None:
    in_prose = re.findall(r"`(matrix [^`]+)`", page.read_text())
    for text in in_prose + [example.text for example in examples(page)]:
        if called := re.match(r"(?:scripts/)?matrix ([a-z][a-z-]*)(.*?)( (--|\||&&|#) |$)", text, re.DOTALL):
            assert f"matrix {called[1]} " in help_of(called[1])
            assert flags_in(called[2]) <= flags_in(help_of(called[1])), text


@each_page
def test_only_the_architecture_sends_a_reader_to_the_source(page: Path) -> None:
    assert page.name == "ARCHITECTURE.md" or not re.findall(r"\]\([^)]*\.[ch]pp\)", page.read_text())


def test_the_reference_is_what_its_script_makes(tmp_path: Path) -> None:
    subprocess.run([sys.executable, ROOT / "scripts/reference.py", MATRIX, tmp_path], check=True)
    made, kept = (
        {page.name: page.read_text() for page in folder.iterdir()}
        for folder in [tmp_path, ROOT / "docs/reference"]
    )
    assert made == kept, "run scripts/reference.py build/bin/matrix docs/reference"
