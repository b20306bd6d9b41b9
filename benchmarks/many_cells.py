#!/usr/bin/env python3
"""Runs 200 and then 2,000 cells of a project that only writes a word, each time into an empty store.

The target: the second takes at most 12 times the CPU time of the first. Each is the median of three runs.
"""

import argparse
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

MOST_RATIO = 12


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def run_cells(matrix: Path, folder: Path, cells: int) -> float:
    (folder / "project").mkdir(parents=True)
    (folder / "project/file").write_text("1\n")
    (folder / "m.yaml").write_text(
        f"axes: {{A: {list(range(cells // 20))}, B: {list(range(20))}}}\n"
        "project: {source: project, build: echo $A $B > out.bin, artifacts: out.bin}\n"
    )
    before = cpu_seconds()
    subprocess.run(
        [matrix, "run", "m.yaml", "--backend", "host", "--offline", "--quiet", "--out", "out"],
        cwd=folder,
        env=os.environ | {"MATRIX_CACHE": str(folder / "store")},
        stdout=subprocess.DEVNULL,
        check=True,
    )
    return cpu_seconds() - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--matrix", type=Path, default=Path(__file__).resolve().parents[1] / "build/bin/matrix"
    )
    matrix = parser.parse_args().matrix.resolve()
    seconds: dict[int, list[float]] = {200: [], 2000: []}
    for _ in range(3):
        for cells, taken in seconds.items():
            with tempfile.TemporaryDirectory() as folder:
                taken.append(run_cells(matrix, Path(folder), cells))
    few, many = map(statistics.median, seconds.values())
    print(
        f"200 cells: {few:.2f} s of CPU; 2,000 cells: {many:.2f} s, which is {many / few:.1f} times as much"
    )
    sys.exit(many > MOST_RATIO * few)


if __name__ == "__main__":
    main()
