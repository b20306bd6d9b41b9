#!/usr/bin/env python3
"""Times `matrix inspect` beside cuobjdump and cubloaty, a wheel beside `unzip -t`, or on ever more cores.

A folder is taken for an environment, and timed with --here: 5 GB should take under 10 s on 2 cores.
Each figure is for the whole process, with the file in the page cache and the
output discarded. The tools take turns, so a busy machine slows all alike.
The figures are in docs/benchmarks.md.
"""

import argparse
import os
import shutil
import statistics
import subprocess
import time
from pathlib import Path

Command = list[str]


def seconds(command: Command) -> float:
    start = time.perf_counter()
    subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


def private_memory(command: Command) -> str:
    """The peak of anonymous memory. Mapped files do not count: the kernel can drop their pages."""
    peak = 0
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        status = Path(f"/proc/{process.pid}/status")
        while process.poll() is None:
            for line in status.read_text().splitlines():
                if line.startswith("RssAnon:"):
                    peak = max(peak, int(line.split()[1]) * 1024)
            time.sleep(0.001)
    return f"{peak / 1e6:.0f} MB" if peak else "not measured"


def compare(commands: dict[str, Command], runs: int) -> None:
    """Prints a row for each command, with its time as a multiple of the first one's."""
    # This run also fills the page cache.
    memory = {name: private_memory(command) for name, command in commands.items()}
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, command in commands.items():
            times[name].append(seconds(command))
    first = statistics.median(next(iter(times.values())))
    for name, samples in times.items():
        median = statistics.median(samples)
        spread = f"({min(samples):.3f} to {max(samples):.3f})"
        print(f"  {name:26} {median:7.3f} s {spread:20} {median / first:6.2f}x  {memory[name]}", flush=True)


def beside_others(matrix: str, file: Path, others: list[str]) -> dict[str, Command]:
    if file.is_dir():
        machine = ["--gpu", "H100", "--driver", "580"]
        return {"matrix inspect --here": [matrix, "inspect", str(file), "--here", *machine]}
    if file.suffix == ".whl":
        return {"matrix inspect": [matrix, "inspect", str(file)], "unzip -t": ["unzip", "-tq", str(file)]}
    commands = {
        "matrix inspect": [matrix, "inspect", str(file)],
        "matrix inspect --thorough": [matrix, "inspect", "--thorough", str(file)],
    }
    for tool, options in (("cuobjdump", ["-symbols"]), ("cubloaty", [])):
        if tool not in others:
            continue
        if shutil.which(tool):
            commands[" ".join([tool, *options])] = [tool, *options, str(file)]
        else:
            print(f"  {tool}: not measured, as it is not on the PATH")
    return commands


def on_more_cores(matrix: str, file: Path) -> dict[str, Command]:
    cores = sorted(os.sched_getaffinity(0))
    counts = sorted({min(2**power, len(cores)) for power in range(10)}, reverse=True)
    return {
        f"cores: {count}": ["taskset", "-c", ",".join(map(str, cores[:count])), matrix, "inspect", str(file)]
        for count in counts
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+")
    parser.add_argument("--matrix", default=str(Path(__file__).parent.parent / "build/bin/matrix"))
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument(
        "--beside", nargs="*", choices=["cuobjdump", "cubloaty"], default=["cuobjdump", "cubloaty"]
    )
    parser.add_argument("--scaling", action="store_true", help="time matrix alone, on 1, 2, 4… cores")
    options = parser.parse_args()
    print(f"{len(os.sched_getaffinity(0))} cores, load {os.getloadavg()[0]:.1f}, medians of {options.runs}")
    for file in options.files:
        print(f"{file.name}, {file.stat().st_size:,} bytes")
        if options.scaling:
            compare(on_more_cores(options.matrix, file), options.runs)
        else:
            compare(beside_others(options.matrix, file, options.beside), options.runs)


if __name__ == "__main__":
    main()
