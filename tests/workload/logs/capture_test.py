"""What `matrix capture` says of GPU time. Stand-ins take the place of CUPTI, cuDNN and cuBLASLt."""

import json
import os
import subprocess
from pathlib import Path
from typing import Any

import pytest

MATRIX = os.environ["MATRIX"]
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
TESTS = Path(__file__).parents[2]
# Each letter of its argument is a call.
PROGRAM = r"""
#define _GNU_SOURCE
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
void fake_kernel(const char* name, unsigned microseconds, _Bool graph);
static FILE* log_of(const char* variable) {
  char path[4096];
  sprintf(path, getenv(variable), getpid());
  return fopen(path, "a");
}
void cublasLtMatmul(unsigned microseconds) {
  FILE* log = log_of("CUBLASLT_LOG_FILE");
  fprintf(log, "[2026-01-02 03:04:05][cublasLt][%d][Trace][cublasLtMatmul] ", gettid());
  for (int i = 0; i < 3; ++i) fprintf(log, "%cdesc=[type=R_32F rows=8 cols=8 ld=8] ", "ABD"[i]);
  fputs("computeDesc=[computeType=COMPUTE_32F] workSpaceSizeInBytes=0 beta=0\n", log);
  fclose(log);
  fake_kernel("product", microseconds, 0);
  fake_kernel("reduction", microseconds, 0);
}
void cudnnRNNForward(void) {
  FILE *from = fopen(RNN_LOG, "r"), *log = log_of("CUDNN_LOGDEST_DBG");
  for (int letter; (letter = getc(from)) != EOF;) putc(letter, log);
  fclose(log);
  cublasLtMatmul(50);
  fake_kernel("cell", 200, 0);
}
void cudnnPoolingForward(void) { fake_kernel("pool", 100, 0); }
int main(int count, char** words) {
  for (const char* call = words[1]; *call; ++call) {
    if (*call == 'm') cublasLtMatmul(100);
    if (*call == 'r') cudnnRNNForward();
    if (*call == 'p') cudnnPoolingForward();
    if (*call == 'o' || *call == 'g') fake_kernel("own", 400, *call == 'g');
    if (*call == 'x') fputs("[cublasLt][1][Trace][cublasLtMatmul] cut", log_of("CUBLASLT_LOG_FILE"));
  }
}
"""
BUILD = f"""
c++ -shared -fPIC -I{CUDA}/include {TESTS}/package/prune/fake_cupti.cpp -o libcupti.so -ldl
cc -c program.c '-DRNN_LOG="{TESTS}/data/logs/rnn.log"'
cc program.o -o hidden -L. -lcupti '-Wl,-rpath,$ORIGIN'
cc program.o -o program -L. -lcupti '-Wl,-rpath,$ORIGIN' -rdynamic
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("built")
    (folder / "program.c").write_text(PROGRAM)
    subprocess.run(["sh", "-ec", BUILD], cwd=folder, check=True)
    return folder


def matrix(command: str, *words: object) -> tuple[Any, str]:
    done = subprocess.run([MATRIX, command, "--json", *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout), done.stderr


def products(found: Any) -> int:
    return sum(case["calls"] for case in found["cases"] if case["op"] == "gemm")


def test_the_share_is_the_time_under_the_calls_that_are_replayed(built: Path, tmp_path: Path) -> None:
    found, said = matrix("capture", "--out", tmp_path / "suite.yaml", "--", built / "program", "mrpo")
    assert found["gpu_time"] == {"not_measured": "", "kernels_us": 1000, "share": 0.5, "upper_bound": False}
    assert "covers 50.0% of" in said
    assert "covers 50.0% of" in (tmp_path / "suite.yaml").read_text()


def test_ctrl_c_keeps_the_calls_so_far(built: Path, tmp_path: Path) -> None:
    endless = f"{built}/program mm; kill -INT $PPID; sleep 60"
    command = [MATRIX, "capture", "--out", str(tmp_path / "suite.yaml"), "--", "sh", "-c", endless]
    done = subprocess.run(command, capture_output=True, text=True, timeout=30)
    assert done.returncode == 130, done.stderr
    assert "weight: 2" in (tmp_path / "suite.yaml").read_text()


def test_it_is_a_bound_if_such_a_call_was_left_out(built: Path) -> None:
    assert "covers at most 100.0% of" in matrix("capture", "--", built / "program", "mx")[1]


def test_a_product_that_cudnn_calls_is_no_case_of_its_own(built: Path, tmp_path: Path) -> None:
    assert products(matrix("capture", "--keep-logs", tmp_path, "--", built / "program", "mrmrr")[0]) == 2
    assert products(matrix("import-log", *tmp_path.iterdir())[0]) == 2
    untraced, said = matrix("capture", "--no-trace", "--", built / "program", "mrmrr")
    assert products(untraced) == 5
    assert "may repeat its work" in said


@pytest.mark.parametrize(
    ("flags", "program", "calls", "reason"),
    [
        ([], "program", "mg", "CUDA graphs"),
        ([], "hidden", "mo", "statically"),
        (["--no-trace"], "program", "m", "--no-trace"),
    ],
)
def test_what_was_not_measured_says_so(
    built: Path, flags: list[str], program: str, calls: str, reason: str
) -> None:
    found, said = matrix("capture", *flags, "--", built / program, calls)
    assert "share" not in found["gpu_time"]
    assert reason in found["gpu_time"]["not_measured"]
    assert "was not measured" in said
