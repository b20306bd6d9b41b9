import itertools
import json
import os
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

import pytest
from playwright.sync_api import Browser, Page, sync_playwright
from synthetic import Json

ROOT = Path(__file__).parents[3]


class Driver:
    """Runs `matrix report`, as a user would."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.numbers = itertools.count()

    def saved(self, results: Json) -> Path:
        file = self.folder / f"results-{next(self.numbers)}.json"
        file.write_text(json.dumps(results))
        return file

    def run(self, *arguments: Json | Path | str) -> subprocess.CompletedProcess[bytes]:
        words = [self.saved(each) if isinstance(each, dict) else each for each in arguments]
        program = os.environ.get("MATRIX", ROOT / "build/bin/matrix")
        return subprocess.run([program, "report", *words], capture_output=True, timeout=300)

    def text(self, *arguments: Json | Path | str) -> str:
        done = self.run(*arguments)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout.decode()

    def advice(self, *arguments: Json | Path | str) -> Json:
        advice: Json = json.loads(self.text(*arguments, "--json"))
        return advice

    def refusal(self, *arguments: Json | Path | str) -> str:
        done = self.run(*arguments)
        assert (done.returncode, done.stdout) == (2, b"")
        return done.stderr.decode()

    def page(self, *arguments: Json | Path | str) -> str:
        """Gives the address of the HTML report."""
        file = self.folder / f"report-{next(self.numbers)}.html"
        self.text(*arguments, "--out", file)
        return file.as_uri()


@pytest.fixture(scope="session")
def driver(tmp_path_factory: pytest.TempPathFactory) -> Driver:
    return Driver(tmp_path_factory.mktemp("report"))


@pytest.fixture(scope="session")
def browser() -> Iterator[Browser]:
    program = next(filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"])), None)
    if program is None:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program)


@pytest.fixture
def page(browser: Browser) -> Iterator[Page]:
    """Fails its test on any error or warning in the console, and on any request for another file."""
    context = browser.new_context(viewport={"width": 1280, "height": 800}, offline=True)
    page = context.new_page()
    problems: list[str] = []
    requests: list[str] = []
    page.on("console", lambda line: problems.append(line.text) if line.type in ("error", "warning") else None)
    page.on("pageerror", lambda error: problems.append(str(error)))
    page.on("request", lambda each: None if each.is_navigation_request() else requests.append(each.url))
    yield page
    context.close()
    assert problems == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == []
