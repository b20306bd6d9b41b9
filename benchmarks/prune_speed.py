#!/usr/bin/env python3
"""Times `prune` of a library beside copying it, or a wheel's commands beside `unzip -t`.

For a large wheel, `prune` should take at most 1.5 times as long as `unzip -t` and `split` 5 times,
`--savings` at most 3 times as long as plain `inspect`, and each under 500 MB of private memory.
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
    file, matrix = str(arguments.file.resolve()), [arguments.matrix, "--quiet"]
    with tempfile.TemporaryDirectory() as folder:
        prune = {"prune": [*matrix, "prune", file, "--gpu", arguments.gpu, "--out", f"{folder}/pruned/"]}
        if not file.endswith(".whl"):
            copy = ["cp", "--reflink=never", "--remove-destination", file, f"{folder}/copy"]
            compare({"cp": copy} | prune, arguments.runs)
            return
        split = {"split": [*matrix, "split", file, "--out", f"{folder}/split"]}
        compare({"unzip -t": ["unzip", "-tq", file]} | prune | split, arguments.runs)
        inspect = [*matrix, "inspect", file]
        compare({"inspect": inspect, "inspect --savings": [*inspect, "--savings"]}, arguments.runs)


if __name__ == "__main__":
    main()
