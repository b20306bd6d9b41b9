#!/usr/bin/env python3
"""Times the commands on a small and a large input, and prints the table of docs/benchmarks.md.

It needs pip, uv and the registries, and no GPU. Each figure is one run of the whole process, with its
files in the page cache.
"""

import json
import os
import random
import shlex
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from fleet import MATRIX, made_up_results, matrix_file
from import_speed import convolution

# Two releases of a wheel, a number of cells, and a number of logged calls.
SIZES = {
    "small": (["faiss-gpu-cu12==1.11.0", "faiss-gpu-cu12==1.12.0"], 20, 500),
    "large": (["libcuml-cu12==25.10.0", "libcuml-cu12==25.12.0"], 2000, 100_000),
}
# A package with few releases, and one with many. The command fails from the middle one on.
BISECTED = {"small": ("six", "1.13", "1.17", "1.15"), "large": ("idna", "2.0", "3.10", "2.8")}


def seconds(line: str) -> float:
    start = time.perf_counter()
    done = subprocess.run(shlex.split(line), stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode > 1:
        sys.exit(f"{line}: exit status {done.returncode}: {done.stderr}")
    return time.perf_counter() - start


def package_commands(requirements: list[str]) -> Iterator[tuple[str, str]]:
    for side, requirement in zip(["old", "new"], requirements, strict=True):
        seconds(f"{sys.executable} -m pip download --no-deps --dest {side} {requirement}")
    old, new = (next(Path(side).iterdir()) for side in ["old", "new"])
    seconds(f"unzip -q {new} -d installed")
    os.sync()
    yield "`unzip -t`, for comparison", f"unzip -tq {new}"
    yield "`inspect`", f"{MATRIX} inspect {new}"
    yield "`inspect --savings`", f"{MATRIX} inspect {new} --savings"
    yield "`inspect --here`, once installed", f"{MATRIX} inspect installed --here --gpu A100 --driver 580"
    yield "`diff`, with the release before", f"{MATRIX} diff {old} {new}"
    yield "`prune --gpu A100`", f"{MATRIX} prune {new} --gpu A100 --out pruned/"
    yield "`split`", f"{MATRIX} split {new} --out split"


def matrix_commands(cells: int) -> Iterator[tuple[str, str]]:
    project = {"source": "source", "build": "echo $variant >app.so", "artifacts": "app.so"}
    project_with_benchmark = project | {"benchmark": {"command": "echo 'work: 1 ms'", "gpu": False}}
    Path("source").mkdir()
    Path("m.yaml").write_text(
        json.dumps(matrix_file(cells) | {"backend": "host", "project": project_with_benchmark})
    )
    for night, slow_every in {"old": 0, "new": 10}.items():
        results = made_up_results(cells, 50, "made-up", slow_every)
        Path(f"{night}.json").write_text(json.dumps(results))
    yield "`plan`", f"{MATRIX} plan m.yaml"
    yield "`fetch`", f"{MATRIX} fetch m.yaml"
    yield "`run --no-bench`", f"{MATRIX} run m.yaml --no-bench --out run"
    yield "`bundle`", f"{MATRIX} bundle m.yaml --out bundle"
    yield "`bench`", f"{MATRIX} bench bundle --out timed"
    yield "`report`, as a page", f"{MATRIX} report new.json --out report.html"
    yield "`compare`", f"{MATRIX} compare old.json new.json"
    yield "`history --add`", f"{MATRIX} history history.sqlite --add new.json"
    yield "`gc`", f"{MATRIX} gc --max-size 0"


def log_commands(calls: int) -> Iterator[tuple[str, str]]:
    for name, first_width in {"a.log": 8, "b.log": 9}.items():
        Path(name).write_bytes(
            b"".join(convolution(first_width + call % (calls // 100), 0) for call in range(calls))
        )
    yield "`import-log`", f"{MATRIX} import-log a.log"
    yield "`capture`", f"""{MATRIX} capture -- sh -c 'cp a.log "$(echo $CUDNN_LOGDEST_DBG | sed s/%i/1/)"'"""
    yield "`compare-logs`", f"{MATRIX} compare-logs a.log b.log"


def other_commands(package: str, good: str, bad: str, middle: str) -> Iterator[tuple[str, str]]:
    version = f"[*map(int, importlib.metadata.version('{package}').split('.'))]"
    check = f"import importlib.metadata; assert {version} < [{middle.replace('.', ', ')}]"
    yield "`bisect`", f"{MATRIX} bisect {package}={good}..{bad} -- python3 -c {shlex.quote(check)}"
    yield "`init`", f"{MATRIX} init"


def main() -> None:
    random.seed(0)
    times: dict[str, list[float]] = {}
    for size, (wheels, cells, calls) in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            os.environ["MATRIX_CACHE"] = f"{folder}/store"
            for commands in [
                package_commands(wheels),
                matrix_commands(cells),
                log_commands(calls),
                other_commands(*BISECTED[size]),
            ]:
                for name, line in commands:
                    times.setdefault(name, []).append(seconds(line))
                    print(f"{size}, {name}: {times[name][-1]:.2f} s", file=sys.stderr)
    for name, (small, large) in times.items():
        print(f"| {name} | {small:.2f} | {large:.2f} |")


if __name__ == "__main__":
    main()
