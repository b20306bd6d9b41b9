#!/usr/bin/env python3
"""Times `prune` of an OCI layout beside unpacking and repacking it with umoci.

`prune` should take less time, under 500 MB of private memory, and at most twelve times as long for an image
of ten times the size. `inspect --savings` of 1.6 GB should take under 20 s. The figures are in
docs/benchmarks.md.
"""

import argparse
import shlex
import tempfile
from pathlib import Path

from inspect_speed import Command, compare


def afresh(folder: str, script: str) -> Command:
    """Both sides clear their last output, and the last command is the one whose memory is measured."""
    return ["sh", "-ec", f"rm -rf {folder}/work; mkdir {folder}/work; cd {folder}/work; {script}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("layout", type=Path)
    parser.add_argument("tag")
    parser.add_argument("--gpu", default="H100")
    parser.add_argument("--record", type=Path, help="also time pruning for this workload")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--matrix", default=str(Path(__file__).resolve().parents[1] / "build/bin/matrix"))
    arguments = parser.parse_args()
    layout, matrix = str(arguments.layout.resolve()), [arguments.matrix, "--quiet"]
    prune = shlex.join(["exec", *matrix, "prune", layout, "--gpu", arguments.gpu, "--out", "pruned"])
    image = shlex.quote(f"{layout}:{arguments.tag}")
    scripts = {
        "umoci": f"umoci raw unpack --image {image} root; umoci init --layout new;"
        " umoci new --image new:v1; exec umoci insert --image new:v1 root /",
        "prune": prune,
    }
    if arguments.record:
        scripts["prune --from-record"] = (
            f"{prune} --from-record {shlex.quote(str(arguments.record.resolve()))}"
        )
    with tempfile.TemporaryDirectory() as folder:
        commands = {name: afresh(folder, script) for name, script in scripts.items()}
        commands["inspect --savings"] = [*matrix, "inspect", layout, "--savings", "--gpu", arguments.gpu]
        compare(commands, arguments.runs)


if __name__ == "__main__":
    main()
