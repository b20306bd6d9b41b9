#!/usr/bin/env python3
"""What a newcomer's first `cuda11.yaml` costs in CPU and disk, at one commit or at several in turn.

Each gets a fresh clone, an empty store and an empty compiler cache, and builds on the host, since a
container's CPU time is not its client's. Exits with 1 if a cell's status differs between commits.
The figures are in docs/benchmarks.md.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from many_cells import cpu_seconds

ROOT = Path(__file__).parent.parent
MATRIX = ["matrices/cuda11.yaml", "--backend", "host"]
STEPS = {
    "set-up": ["scripts/setup"],
    "compiling": ["scripts/build"],
    "fetching": ["scripts/matrix", "fetch", *MATRIX],
    "the cells": ["scripts/matrix", "run", *MATRIX, "--out", "out"],
}


def disk_bytes(folder: Path) -> int:
    """Counted here, since the time of a `du` would count as the step's."""
    blocks = {}
    for parent, _, names in os.walk(folder):
        for name in names:
            try:
                status = os.lstat(Path(parent, name))
            except FileNotFoundError:
                continue
            blocks[status.st_ino] = status.st_blocks
    return 512 * sum(blocks.values())


def peak_disk_of(command: list[str], folder: Path) -> int:
    caches = {"MATRIX_CACHE": str(folder / "store"), "CCACHE_DIR": str(folder / "ccache")}
    peak = 0
    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(
            command, cwd=folder / "clone", env=os.environ | caches, stdout=log, stderr=log
        ) as step,
    ):
        while step.returncode is None:
            try:
                step.wait(timeout=10)
            except subprocess.TimeoutExpired:
                peak = max(peak, disk_bytes(folder))
    if step.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{(folder / 'log').read_text()[-2000:]}")
    return max(peak, disk_bytes(folder))


def first_run(commit: str) -> tuple[float, dict[str, Any]]:
    """Returns the CPU time, and the cells by their ids."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        subprocess.run(["git", "clone", "-q", ROOT, folder / "clone"], check=True)
        subprocess.run(["git", "checkout", "-q", commit], cwd=folder / "clone", check=True)
        print(commit)
        start = cpu_seconds()
        for step, command in STEPS.items():
            before = cpu_seconds()
            peak = peak_disk_of(command, folder)
            print(f"  {step:10} {cpu_seconds() - before:5.0f} s, at most {peak / 1e9:4.1f} GB", flush=True)
        total = cpu_seconds() - start
        print(
            f"  {'in all':10} {total:5.0f} s; the store ends at {disk_bytes(folder / 'store') / 1e9:.1f} GB"
        )
        cells = json.loads((folder / "clone/out/results.json").read_text())["cells"]
    return total, {cell["id"]: cell for cell in cells}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commits", nargs="+", help="each later one is compared with the first")
    commits = parser.parse_args().commits
    first_seconds, first_cells = first_run(commits[0])
    for commit in commits[1:]:
        seconds, cells = first_run(commit)
        print(f"  that is {seconds / first_seconds:.0%} of the CPU time of {commits[0]}")
        if [cell["status"] for cell in cells.values()] != [cell["status"] for cell in first_cells.values()]:
            sys.exit("the cells differ in status")
        growth = [
            cell["size"]["shipped_bytes"] - first_cells[name]["size"]["shipped_bytes"]
            for name, cell in cells.items()
            if cell["status"] == "ok"
        ]
        print(f"  its {len(growth)} sizes differ by {min(growth):+,} to {max(growth):+,} bytes", flush=True)


if __name__ == "__main__":
    main()
