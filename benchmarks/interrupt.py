#!/usr/bin/env python3
"""Interrupts `matrix` in each slow step. The figures are in docs/benchmarks.md.

    scripts/build matrix fixture fake_runner fake_payload && benchmarks/interrupt.py

Needs a container engine, and fills the store with smoke.yaml's packages. Exits with 1 if a stop takes over
2 s, does not end in status 130, or leaves a process or a container.
"""

import contextlib
import hashlib
import json
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
MATRIX = BUILD / "bin/matrix"
LIMIT_SECONDS = 2
# Seconds into the step. At each, SIGINT goes once to the whole group, as from a terminal, and once to
# the driver alone.
DELAYS = [0, 0.1, 0.3]
# The link writes 0.8 GB. It never gets to its end here, so the store never has it.
LONG_LINK = """
axes: {cuda: 11.8, cudnn: 9.10.1, link: whole, gc-sections: on}
links: {whole: {cublas: whole-archive}}
"""
LARGE_PROJECT = """
axes: {a: 1}
backend: host
project: {source: source, build: head -c 900MB /dev/urandom >large.bin, artifacts: large.bin}
"""
# The stand-in for a GPU never returns from this one: tests/matrix/bench/fake_gpu/behaviour.hpp.
ENDLESS_SUITE = "cases: [{name: endless, op: gemm, m: 2, n: 2, k: 102}]"


@dataclass
class Step:
    name: str
    arguments: str
    # Gets the driver's process id.
    has_begun: Callable[[int], bool]
    environment: dict[str, str] = field(default_factory=dict)


def processes_with(part: str, text: str) -> list[str]:
    """The ids of the processes, in containers too, whose /proc/ID/PART holds the text."""
    found = []
    for file in Path("/proc").glob(f"[0-9]*/{part}"):
        with contextlib.suppress(OSError):
            if text.encode() in file.read_bytes():
                found.append(file.parent.name)
    return found


def containers() -> set[str]:
    engine = os.environ.get("MATRIX_ENGINE", "docker")
    return set(subprocess.check_output([engine, "ps", "--all", "--quiet"], text=True).split())


def linkers() -> set[str]:
    return set(processes_with("comm", "ld\n")) & set(processes_with("cmdline", "libmatrix_payload.so"))


def has_open(pid: int, text: str) -> bool:
    with contextlib.suppress(OSError):
        return any(text in os.readlink(file) for file in Path(f"/proc/{pid}/fd").iterdir())
    return False


def has_mapped(pid: int, text: str) -> bool:
    return text in Path(f"/proc/{pid}/maps").read_text()


@contextlib.contextmanager
def stalling_mirror() -> Iterator[str]:
    command: list[str | Path] = [sys.executable, ROOT / "tests/testing/serve.py", BUILD / "fixture/mirror"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout
        try:
            yield server.stdout.readline().strip() + "/slow"
        finally:
            server.kill()


def write_fake_bundle(folder: Path) -> None:
    """With the real runner on the tests' stand-in for CUDA, and an nvidia-smi that lists one GPU."""
    folder.mkdir()
    files = []
    for name in ["libfake_payload.so", "fake_runner"]:
        content = (BUILD / "bin" / name).read_bytes()
        (folder / name).write_bytes(content)
        files.append({"path": name, "bytes": len(content), "sha256": hashlib.sha256(content).hexdigest()})
    cell = {
        "id": "fake",
        "shipped": ["libpayload.so"],
        "libraries": [{"name": "libpayload.so", "file": 0}],
        "tools": [{"name": "runner", "file": 1, "program": True}],
    }
    (folder / "bundle.json").write_text(json.dumps({"format": 1, "files": files, "cells": [cell]}))
    results = {"format": 1, "name": "fake", "suite": "suite", "cells": [{"id": "fake", "status": "ok"}]}
    (folder / "results.json").write_text(json.dumps(results))
    (folder / "suite.yaml").write_text(ENDLESS_SUITE)
    (folder / "nvidia-smi").write_text('#!/bin/sh\necho "0, GPU-fake, Fake, 580.65.06, 1, 1, 1, 9.0"\n')
    (folder / "nvidia-smi").chmod(0o755)


def steps(folder: Path, mirror: str) -> list[Step]:
    (folder / "link.yaml").write_text(LONG_LINK)
    (folder / "mirrored.yaml").write_text(
        "axes: {cuda: 11.8, cudnn: 9.10.1}\nsources: {cuda: nvidia, cudnn: nvidia}"
    )
    (folder / "project.yaml").write_text(LARGE_PROJECT)
    (folder / "source").mkdir()
    write_fake_bundle(folder / "bundle")
    subprocess.run([MATRIX, "fetch", "link.yaml", "--backend", "docker"], cwd=folder, check=True)
    empty_store = {"MATRIX_CACHE": str(folder / "store")}
    return [
        Step(
            "a download that has stalled",
            "fetch mirrored.yaml --accept-nvidia-license --backend host",
            lambda pid: has_open(pid, "/downloads/"),
            empty_store | {"MATRIX_NVIDIA_MIRROR": mirror, "no_proxy": "127.0.0.1"},
        ),
        Step(
            "downloading smoke.yaml's packages",
            "fetch smoke --backend host",
            lambda pid: has_open(pid, "/downloads/"),
            empty_store,
        ),
        Step("a link on the host", "run link.yaml --backend host", lambda _: bool(linkers())),
        Step("a link in a container", "run link.yaml --backend docker", lambda _: bool(linkers())),
        Step(
            "measuring 0.9 GB that a project built",
            "run project.yaml",
            lambda pid: has_mapped(pid, "large.bin"),
            empty_store,
        ),
        Step(
            "inspect --thorough of cuBLAS and cuDNN",
            "inspect cublas=11.8 cudnn=9.10.1,cuda=11 --thorough",
            lambda pid: has_mapped(pid, "libcublas"),
        ),
        Step(
            "timing a case that hangs",
            "bench bundle",
            lambda _: bool(
                set(processes_with("comm", "runner\n")) & set(processes_with("environ", str(folder)))
            ),
            {"PATH": f"{folder}/bundle:{os.environ['PATH']}"},
        ),
    ]


def interrupt(step: Step, folder: Path, delay: float, send: Callable[[int, int], None]) -> tuple[float, int]:
    """The seconds until the driver has ended, and the number of processes and containers that it left."""
    containers_before = containers()
    with subprocess.Popen(
        [MATRIX, *step.arguments.split(), "--quiet"],
        cwd=folder,
        env=os.environ | step.environment | {"INTERRUPTED_IN": str(folder)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as driver:
        while not step.has_begun(driver.pid):
            if driver.poll() is not None:
                sys.exit(f"{step.name}: matrix ended before the step\n{driver.communicate()[1]}")
            time.sleep(0.005)
        time.sleep(delay)
        start = time.perf_counter()
        send(driver.pid, signal.SIGINT)
        status = driver.wait()
        seconds = time.perf_counter() - start
    if status != 130:
        sys.exit(f"{step.name}: the status was {status}")
    processes = linkers().union(processes_with("environ", str(folder)))
    return seconds, len(processes) + len(containers() - containers_before)


def main() -> int:
    passed = True
    with tempfile.TemporaryDirectory() as name, stalling_mirror() as mirror:
        folder = Path(name)
        for step in steps(folder, mirror):
            trials = [
                interrupt(step, folder, delay, send) for delay in DELAYS for send in (os.killpg, os.kill)
            ]
            times, left = [seconds for seconds, _ in trials], sum(count for _, count in trials)
            median, worst = statistics.median(times), max(times)
            print(f"{step.name:40} median {median:.2f} s, worst {worst:.2f} s, {left} left", flush=True)
            passed &= worst <= LIMIT_SECONDS and left == 0
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
