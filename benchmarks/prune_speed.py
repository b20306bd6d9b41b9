#!/usr/bin/env python3
"""Times `matrix prune` beside copying a library, or beside `unzip` and `zip` of a wheel.

The targets: at most three times the copy, less than unzip plus zip, and under 500 MB of private memory.
The figures are in docs/benchmarks.md.
"""

import argparse
import tempfile
from pathlib import Path

from inspect_speed import compare


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("file", type=Path)
    parser.add_argument("--gpu", default="H100")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--matrix", default=str(Path(__file__).resolve().parents[1] / "build/bin/matrix"))
    arguments = parser.parse_args()
    file = str(arguments.file.resolve())
    with tempfile.TemporaryDirectory() as folder:
        repack = 'cd "$1" && rm -rf files files.zip && unzip -q "$0" -d files && zip -qr files.zip files'
        plain = (
            {"unzip + zip": ["sh", "-c", repack, file, folder]}
            if file.endswith(".whl")
            else {"cp": ["cp", "--reflink=never", "--remove-destination", file, f"{folder}/copy"]}
        )
        prune = [arguments.matrix, "prune", file, "--gpu", arguments.gpu, "--out", f"{folder}/pruned/"]
        compare(plain | {"matrix prune": prune}, arguments.runs)


if __name__ == "__main__":
    main()
