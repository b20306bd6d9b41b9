#!/usr/bin/env python3
"""Times `matrix import-log` on 1 GB logs; exits with 1 below 200 MB/s or above 200 MB of memory.

A log is a sample repeated. The built-in samples hold nothing but executions, which are the slowest records
to read; real logs can be added. The figures are in docs/benchmarks.md.
"""

import argparse
import gzip
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SIZE = 1_000_000_000
LEAST_SPEED = 200e6
MOST_MEMORY = 200e6


def convolution(width: int, thread: int) -> bytes:
    half = "dataType: type=cudnnDataType_t; val=CUDNN_DATA_HALF (2);"
    tensor = f"""type=cudnnTensorDescriptor_t:
i!         {half}
i!         dimA: type=int; val=[8,64,56,{width}];
i!         strideA: type=int; val=[{64 * 56 * width},{56 * width},{width},1];"""
    return f"""I! CuDNN (v8005) function cudnnConvolutionForward() called:
i!     xDesc: {tensor}
i!     wDesc: type=cudnnFilterDescriptor_t:
i!         {half}
i!         dimA: type=int; val=[64,64,3,3];
i!         format: type=cudnnTensorFormat_t; val=CUDNN_TENSOR_NCHW (0);
i!     convDesc: type=cudnnConvolutionDescriptor_t:
i!         mode: type=cudnnConvolutionMode_t; val=CUDNN_CROSS_CORRELATION (1);
i!         {half}
i!         mathType: type=cudnnMathType_t; val=CUDNN_TENSOR_OP_MATH (1);
i!         padA: type=int; val=[1,1];
i!         strideA: type=int; val=[1,1];
i!         dilationA: type=int; val=[1,1];
i!         groupCount: type=int; val=1;
i!     algo: type=cudnnConvolutionFwdAlgo_t; val=CUDNN_CONVOLUTION_FWD_ALGO_IMPLICIT_PRECOMP_GEMM (1);
i!     workSpaceSizeInBytes: type=size_t; val=4096;
i!     yDesc: {tensor}
i! Time: 2026-01-02T03:04:05.000006 (0d+0h+0m+1s since start)
i! Process=1; Thread={thread}; GPU=0; Handle=0x10; StreamId=(nil) (defaultStream).

""".encode()


def import_log(matrix: str, log: Path) -> tuple[float, int, int]:
    """The seconds, the peak of resident memory, and the calls found."""
    report = log.with_suffix(".time")
    # GNU time, because a child of this process would inherit its peak.
    command = ["time", "-f", "%M", "-o", str(report), matrix, "import-log", "--json", str(log)]
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, check=True).stdout
    seconds = time.perf_counter() - start
    found = json.loads(output)
    return seconds, int(report.read_text()) * 1024, sum(case["calls"] for case in found["cases"])


def measure(matrix: str, name: str, sample: bytes, runs: int) -> bool:
    copies = -(-SIZE // len(sample))
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder) / "cudnn.log"
        log.write_bytes(sample)
        expected = import_log(matrix, log)[2] * copies
        with log.open("wb") as file:
            file.writelines([sample] * copies)
        os.sync()
        results = [import_log(matrix, log) for _ in range(runs)]
    speed = len(sample) * copies / statistics.median(seconds for seconds, _, _ in results)
    memory = max(peak for _, peak, _ in results)
    calls = results[0][2]
    print(
        f"{name:36} {speed / 1e6:6.0f} MB/s {memory / 1e6:5.0f} MB {calls:10,} of {expected:,} calls",
        flush=True,
    )
    return speed >= LEAST_SPEED and memory < MOST_MEMORY and calls == expected


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logs", type=Path, nargs="*", help="real logs, plain or .gz")
    parser.add_argument("--matrix", default=str(Path(__file__).parent.parent / "build/bin/matrix"))
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    print(f"load {os.getloadavg()[0]:.1f}, medians of {options.runs}")
    samples = {
        f"executions only, {shapes:,} shapes": b"".join(convolution(8 + i, i % 8) for i in range(shapes))
        for shapes in (100, 20_000)
    }
    for log in options.logs:
        samples[log.name] = gzip.decompress(log.read_bytes()) if log.suffix == ".gz" else log.read_bytes()
    passed = [measure(options.matrix, name, sample, options.runs) for name, sample in samples.items()]
    sys.exit(not all(passed))


if __name__ == "__main__":
    main()
