import json
import os
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pytest

ROOT = Path(__file__).parents[2]
MATRIX = Path(os.environ.get("MATRIX", ROOT / "build/bin/matrix"))
Json = dict[str, Any]
# The default number of times that a benchmark is run.
PROCESSES = 3

# Notes each start, waits while the file `hold` exists, and prints a time that depends on the cell alone.
BENCHMARK = """#!/bin/sh
echo "$group $size ${CUDA_VISIBLE_DEVICES:-none} ${SLURM_JOB_ID:-none}" >>"$PROJECT/starts"
while [ -e "$PROJECT/hold" ]; do sleep 0.05; done
[ "$group $size" != "${FAILING:-}" ] || exit 7
echo "work: $(($(cat "$MATRIX_SHIPPED/size.txt") * ${SLOWER:-100})) us"
"""

PROJECT = """name: nightly
backend: host
axes: {{group: [{groups}], size: [1, 2]}}
baseline: {{size: 1}}
project:
  source: source
  build: echo $size >size.txt; head -c 100000 /dev/zero >shared.bin
  artifacts: [size.txt, shared.bin]
  benchmark: {{command: ./bench.sh, files: bench.sh, gpu: {gpu}}}
"""


# A stand-in for NVIDIA's driver library, which numbers the GPUs in the order ORDER.
LIBCUDA = """#include <stdlib.h>
#include <string.h>
static int order[] = {ORDER};
static char* visible(void) { return getenv("CUDA_VISIBLE_DEVICES"); }
int cuInit(unsigned flags) { return 0; }
int cuDeviceGetCount(int* count) {
  *count = visible() ? (strlen(visible()) + 1) / 2 : sizeof order / sizeof(int);
  return 0;
}
int cuDeviceGet(int* device, int i) { *device = order[visible() ? visible()[2 * i] - '0' : i]; return 0; }
int cuDeviceGetUuid(char* bytes, int device) { memset(bytes, 0xa0 + device, 16); return 0; }
"""


def uuid(index: int) -> str:
    """Of the GPU that has this index in the stand-in for nvidia-smi."""
    return "GPU-" + "-".join(f"a{index}" * count for count in [4, 2, 2, 2, 6])


def wait_until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)


class Project:
    """A user's project with a benchmark that needs no GPU, and `matrix` run in its folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.processes: list[subprocess.Popen[str]] = []
        self.environment = os.environ | {
            "PROJECT": str(folder),
            "MATRIX_CACHE": str(folder / "store"),
            "PATH": f"{folder}/tools:{os.environ['PATH']}",
        }
        for variable in ["CUDA_VISIBLE_DEVICES", "CUDA_DEVICE_ORDER"]:
            self.environment.pop(variable, None)
        self.write_program("source/bench.sh", BENCHMARK)
        self.give_gpus()

    def write_program(self, name: str, text: str) -> None:
        file = self.folder / name
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        file.chmod(0o755)

    def write_matrix(self, more: str = "", groups: str = "a, b, c", gpu: bool = False) -> None:
        (self.folder / "m.yaml").write_text(PROJECT.format(groups=groups, gpu=gpu) + more)

    def give_gpus(self, *names: str) -> None:
        rows = [f'echo "{i}, {uuid(i)}, {name}, 580.1, 1, 1, 1, 9.0"\n' for i, name in enumerate(names)]
        self.write_program("tools/nvidia-smi", '#!/bin/sh\n[ -z "$NO_DRIVER" ] || exit 0\n' + "".join(rows))

    def give_cuda_order(self, *indices: int) -> None:
        source = LIBCUDA.replace("ORDER", ", ".join(map(str, indices)))
        library = self.folder / "tools/libcuda.so.1"
        subprocess.run(
            ["gcc", "-shared", "-fPIC", "-o", library, "-xc", "-"], input=source, text=True, check=True
        )
        self.environment["LD_LIBRARY_PATH"] = str(library.parent)

    def start(self, command: str, program: Path = MATRIX, **variables: str) -> subprocess.Popen[str]:
        self.processes.append(
            subprocess.Popen(
                [program, *command.split()],
                cwd=self.folder,
                env=self.environment | variables,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        return self.processes[-1]

    def finish(self, process: subprocess.Popen[str], status: int = 0) -> str:
        output = process.communicate(timeout=180)[0]
        assert process.returncode == status, output
        return output

    def run(self, command: str, status: int = 0, program: Path = MATRIX, **variables: str) -> str:
        return self.finish(self.start(command, program, **variables), status)

    def cells(self, name: str) -> dict[str, Json]:
        """By their axes, as "a1"."""
        file = self.folder / name
        cells = json.loads((file / "results.json" if file.is_dir() else file).read_text())["cells"]
        by_axes = {cell["axes"]["group"] + cell["axes"]["size"]: cell for cell in cells}
        assert len(by_axes) == len(cells)
        return by_axes

    def starts(self) -> list[list[str]]:
        """The group, size, GPU and Slurm job of each start of the benchmark."""
        file = self.folder / "starts"
        return [line.split() for line in file.read_text().splitlines()] if file.exists() else []

    def assert_timed_once(self, name: str, cells: int = 6, gpus: int = 1) -> None:
        assert len(self.cells(name)) == cells
        for axes, cell in self.cells(name).items():
            assert len({run["gpu"]["name"] for run in cell["timings"]}) == len(cell["timings"]) == gpus
            for run in cell["timings"]:
                (case,) = run["cases"]
                assert case["samples_us"] == [[100 * int(axes[1])]] * PROCESSES
                assert case.get("comparison", {"ratio": 1})["ratio"] == pytest.approx(int(axes[1]))
