"""`matrix prune -- COMMAND` with the real driver and CUPTI: child processes, and a CUPTI that is busy."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from payload_test import GPU_MAJOR, MATRIX, Json

pytestmark = pytest.mark.skipif(GPU_MAJOR == 0, reason="needs an NVIDIA GPU")
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
LIBRARY = """
#include <cstdio>
template <int which> __global__ void spin(float* value) {
  for (int i = 0; i < 2000000; ++i) *value = *value * 0.5f + which;
}
extern "C" int work(int which) {
  float* value;
  float result = 0;
  cudaMalloc(&value, 4);
  cudaMemset(value, 0, 4);
  (which == 1 ? spin<1> : which == 2 ? spin<2> : spin<3>)<<<1, 1>>>(value);
  cudaMemcpy(&result, value, 4, cudaMemcpyDeviceToHost);
  return result != 2 * which;
}
"""
# Each kernel runs in one kind of child: a fork that ends by _exit(), a new program, and a shell's.
CHILDREN = """
import ctypes, multiprocessing, subprocess, sys
def work(which):
    sys.exit(ctypes.CDLL("./libspin.so").work(which))
if __name__ == "__main__":
    if sys.argv[1:]:
        work(3)
    for which, method in enumerate(["fork", "spawn"], 1):
        child = multiprocessing.get_context(method).Process(target=work, args=[which])
        child.start()
        child.join()
        assert child.exitcode == 0
    subprocess.run(f"{sys.executable} {__file__} shell; exit $?", shell=True, check=True)
"""
SUBSCRIBER = """
import ctypes, sys
callback = ctypes.CFUNCTYPE(None)(lambda: None)
assert ctypes.CDLL(sys.argv[1]).cuptiSubscribe(ctypes.byref(ctypes.c_void_p()), callback, None) == 0
sys.exit(ctypes.CDLL("./libspin.so").work(1))
"""
PLAIN = "import ctypes; exit(ctypes.CDLL('./libspin.so').work(1))"


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("built")
    (folder / "spin.cu").write_text(LIBRARY)
    (folder / "children.py").write_text(CHILDREN)
    flags = ["-shared", "-Xcompiler=-fPIC", "-arch=all-major", "--threads=0", f"-L{CUDA}/lib"]
    subprocess.run([CUDA / "bin/nvcc", *flags, "spin.cu", "-o", "libspin.so"], cwd=folder, check=True)
    return folder


def prune(built: Path, out: Path, *command: str | Path) -> subprocess.CompletedProcess[str]:
    query = ["nvidia-smi", "--query-gpu=compute_cap", "--format=csv,noheader"]
    gpu = subprocess.check_output(query, text=True).split()[0]
    flags = ["--gpu", gpu, "--out", str(out), "--processes", "3", "--json"]
    return subprocess.run(
        [MATRIX, "prune", "libspin.so", *flags, "--", *command], cwd=built, capture_output=True, text=True
    )


def prove(built: Path, out: Path, *command: str | Path) -> dict[str, Json]:
    done = prune(built, out, *command)
    assert done.returncode < 2, done.stderr
    return {check["problem"]["kind"]: check for check in json.loads(done.stdout)["proof"]["checks"]}


def test_the_kernels_of_child_processes_are_seen(built: Path, tmp_path: Path) -> None:
    checks = prove(built, tmp_path, sys.executable, "children.py")
    assert {check["outcome"] for check in checks.values()} == {"within"}, checks
    assert checks["kernels"]["problem"]["summary"] == "the same 3 kernels"


def test_a_program_that_holds_cupti_still_runs(built: Path, tmp_path: Path) -> None:
    cupti = next(
        file for folder in ["lib*", "extras/CUPTI/lib64"] for file in CUDA.glob(f"{folder}/libcupti.so*")
    )
    checks = prove(built, tmp_path, sys.executable, "-c", SUBSCRIBER, cupti)
    assert checks["exit-status"]["outcome"] == "within"
    assert checks["kernels"]["outcome"] == checks["gpu-time"]["outcome"] == "not-known"
    assert "a profiler holds CUPTI" in checks["kernels"]["problem"]["summary"]


@pytest.mark.skipif(not shutil.which("ncu"), reason="needs Nsight Compute")
def test_the_refusal_of_ncu_is_passed_on(built: Path, tmp_path: Path) -> None:
    done = prune(built, tmp_path, "ncu", sys.executable, "-c", PLAIN)
    assert done.returncode == 2
    assert "Another tool/injection might be loaded" in done.stderr
