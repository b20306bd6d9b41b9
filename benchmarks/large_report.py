#!/usr/bin/env python3
"""Measures the HTML report of 500 cells, 200 cases and 50,000 lost kernels, for docs/benchmarks.md.

Needs Chromium, and the Python of the tests: PATH=build/test-env/bin:$PATH benchmarks/large_report.py
Exits with 1 if the file has 10 MB or more, or its first screen is not complete within 2 s.
"""

import importlib
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

from playwright.sync_api import Page, sync_playwright

ROOT = Path(__file__).resolve().parents[1]
ROUNDS = 5
USABLE = "open, until the chart is drawn"
VIEWS = [
    "matrix",
    "size",
    "coverage",
    "kernels",
    "speed",
    "case&cell=12.0_9.0_static&gpu=NVIDIA A100&case=layer7",
]


def timed(page: Page, action: str, condition: str) -> float:
    """Seconds from a script's start until the frame after the condition holds. No action means opening."""
    start = (
        page.evaluate(f"() => {{ const start = performance.now(); {action}; return start; }}")
        if action
        else 0
    )
    painted = "new Promise((done) => requestAnimationFrame(() => setTimeout(() => done(performance.now()))))"
    end = page.wait_for_function(f"() => ({condition}) && {painted}", timeout=60_000).json_value()
    return float(end - start) / 1000


def measure(page: Page, address: str) -> dict[str, float]:
    def typing(selector: str, text: str) -> str:
        field = f"document.querySelector('{selector}')"
        return f"{field}.value = '{text}'; {field}.dispatchEvent(new Event('input'))"

    idle = "!document.querySelector('[aria-busy]')"
    page.goto(address, wait_until="commit")
    seconds = {"open, until the recommendation shows": timed(page, "", "document.getElementById('headline')")}
    seconds[USABLE] = timed(page, "", idle)
    seconds["change the budget"] = timed(page, typing("#limit-budget", "900 MB"), idle)
    for view in VIEWS:
        name = view.partition("&")[0]
        shown = f"document.querySelector('main').dataset.view === '{name}' && {idle}"
        seconds[f"go to {name}"] = timed(page, f"location.hash = 'view={view}'", shown)
        if name == "kernels":
            seconds["search the kernels"] = timed(
                page, typing("#table-kernels input", "dgrad stage3"), "true"
            )
    return seconds


def main() -> int:
    sys.dont_write_bytecode = True
    sys.path.append(str(ROOT / "tests/matrix/report"))
    results = importlib.import_module("synthetic").large(500, 200, 50_000)
    seconds = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        source, report = Path(folder, "results.json"), Path(folder, "report.html")
        source.write_text(json.dumps(results))
        start = time.monotonic()
        subprocess.run([ROOT / "build/bin/matrix", "report", source, "--out", report], check=True)
        seconds["matrix report"].append(time.monotonic() - start)
        size = report.stat().st_size
        print(f"results.json {source.stat().st_size / 1e6:.1f} MB, report.html {size / 1e6:.1f} MB")
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        for _ in range(ROUNDS):
            page = browser.new_page()
            for step, value in measure(page, report.as_uri()).items():
                seconds[step].append(value)
            page.close()
    for step, values in seconds.items():
        print(f"{statistics.median(values):6.2f} s  {step}")
    return int(size >= 10_000_000 or statistics.median(seconds[USABLE]) >= 2)


if __name__ == "__main__":
    sys.exit(main())
