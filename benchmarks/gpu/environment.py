#!/usr/bin/env python3
"""Prunes the environment that runs this for four workloads, and then runs programs that were not traced.

It needs PyTorch, torchvision, transformers, JAX and CuPy, and room for four copies. Sizes are those of the
shared libraries of the framework and of the nvidia-* packages, after `gzip -1`. The figures are in
docs/benchmarks.md.
"""

import argparse
import functools
import json
import os
import subprocess
import sys
import sysconfig
import tempfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

HERE = Path(__file__).resolve().parent
ORIGINAL = Path(sys.prefix)
SITE = Path(sysconfig.get_path("platlib")).relative_to(ORIGINAL)
FRAMEWORKS = {"resnet": "torch", "language": "torch", "jax": "jax*", "cupy": "cupy*"}
UNTRACED = ["fft", "lstm", "resnet_fp32", "mobilenet_fp16", "transformer", "conv3d"]
UNTRACED += ["attention", "eigenvalues", "sparse", "sort", "bessel", "nms"]
POOL = ThreadPoolExecutor(os.cpu_count())


def command_of(name: str, environment: Path) -> list[str]:
    script = "prune_work.py" if name == "resnet" else "environment_work.py"
    return [str(environment / "bin/python3"), str(HERE / script), name]


@functools.cache
def deflated(file: Path) -> int:
    return len(zlib.compress(file.read_bytes(), 1))


def libraries_of(environment: Path, framework: str) -> list[Path]:
    files = [
        file for folder in [framework, "nvidia"] for file in (environment / SITE).glob(f"{folder}/**/*.so*")
    ]
    return [file for file in files if not file.is_symlink()]


def traced(matrix: Path, name: str, environment: Path) -> tuple[subprocess.CompletedProcess[str], set[str]]:
    """Runs a program in that environment itself, and gives the kernels that matrix's tracer saw."""
    tracer = str(matrix.parents[1] / "share/matrix/tracer/cuda_tracer.so")
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log")
        log.touch()
        cupti = str(next((ORIGINAL / SITE).glob("nvidia/**/libcupti.so*")))
        variables = {"MATRIX_TRACE": folder, "CUDA_INJECTION64_PATH": tracer, "MATRIX_TRACE_CUPTI": cupti}
        variables |= {"PYTORCH_KERNEL_CACHE_PATH": folder, "CUPY_CACHE_DIR": folder}
        done = subprocess.run(
            command_of(name, environment), env=os.environ | variables, capture_output=True, text=True
        )
        return done, {line.split()[4] for line in log.read_text().splitlines() if line.startswith("kernel ")}


def compare(matrix: Path, copies: dict[str, Path]) -> bool:
    """Prints what each program does on its copy. False if one differs without a stub's message."""
    runs = {
        name: [POOL.submit(traced, matrix, name, each) for each in [ORIGINAL, copy]]
        for name, copy in copies.items()
    }
    sound = True
    for name, pair in runs.items():
        (before, expected), (after, kernels) = [run.result() for run in pair]
        said = [line for line in after.stderr.splitlines() if line.startswith("matrix: ")]
        if before.returncode != 0 or not expected:
            verdict = f"FAILED on the original: {before.stderr[-600:]}"
        elif after.returncode == 127 and said:
            verdict = f"stops: {said[0]}"
        elif (after.returncode, after.stdout, kernels) == (0, before.stdout, expected):
            verdict = f"the same {len(kernels)} kernels and result"
        else:
            others = sorted(kernels ^ expected)[:3]
            verdict = f"FAILED: {before.stdout} {after.stdout} {others} {after.stderr[-600:]}"
        sound = sound and not verdict.startswith("FAILED")
        print(f"{name}: {verdict}", flush=True)
    return sound


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpu")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--matrix", type=Path, default=HERE.parents[1] / "build/bin/matrix")
    arguments = parser.parse_args()
    folder, matrix = arguments.folder.resolve(), arguments.matrix.resolve()
    folder.mkdir()
    prune = [str(matrix), "prune", "--quiet", str(ORIGINAL), "--gpu", arguments.gpu]

    def from_record(name: str) -> bool:
        record = str(folder / f"{name}.json")
        steps = [["--record", record, "--", *command_of(name, ORIGINAL)]]
        steps.append(["--from-record", record, "--out", str(folder / name)])
        return all(subprocess.run(prune + step, stdout=subprocess.DEVNULL).returncode == 0 for step in steps)

    # These leave the GPU while the first copy is being written, so its proof has the GPU to itself.
    others = {name: POOL.submit(from_record, name) for name in FRAMEWORKS if name != "resnet"}
    flags = ["--json", "--record", str(folder / "resnet.json"), "--out", str(folder / "resnet")]
    done = subprocess.run([*prune, *flags, "--", *command_of("resnet", ORIGINAL)], stdout=subprocess.PIPE)
    (folder / "report.json").write_bytes(done.stdout)
    report = json.loads(done.stdout)
    for check in report["proof"]["checks"]:
        print(
            f"proof, {check['problem']['kind']}, {check['outcome']}: {check['problem']['summary'][:300]}",
            flush=True,
        )
    if "out" not in report:
        sys.exit("the proof failed; see report.json")
    stubs = {file["name"] for file in report["files"] if file["treatment"] == "stubbed"}
    names = {str(file.relative_to(ORIGINAL)) for file in (ORIGINAL / SITE).glob("nvidia/**/*.so*")} - stubs
    changed = [
        name for name in names if (ORIGINAL / name).read_bytes() != (folder / "resnet" / name).read_bytes()
    ]
    print(f"of the nvidia-* libraries that are no stubs, {len(changed)} of {len(names)} changed: {changed}")

    made = ["resnet", *(name for name, future in others.items() if future.result())]
    sound = compare(
        matrix, {name: folder / name for name in made[1:]} | dict.fromkeys(UNTRACED, folder / "resnet")
    )
    sides = {
        name: [libraries_of(each, FRAMEWORKS[name]) for each in [ORIGINAL, folder / name]] for name in made
    }
    list(POOL.map(deflated, {file for pair in sides.values() for files in pair for file in files}))
    for name, pair in sides.items():
        print(name, " → ".join(f"{sum(map(deflated, files)) / 1e6:,.0f} MB" for files in pair))
    sys.exit(done.returncode or not sound or len(made) < len(FRAMEWORKS))


if __name__ == "__main__":
    main()
