"""What tracing adds to a program's wall time: tracing_cost.py MATRIX COMMAND…"""

import json
import subprocess
import sys
import tempfile
import time

matrix, *command = sys.argv[1:]
with tempfile.TemporaryDirectory() as out:
    # Its untimed first run warms the caches for both sides.
    flags = ["--axis", "TRACED=1", "--processes", "1", "--json", "--out", out]
    (cell,) = json.loads(subprocess.check_output([matrix, "run", *flags, "--", *command]))["cells"]
cases = {case["name"]: case for case in cell["timings"][0]["cases"]}
traced = cases["wall time"]["median_us"] / 1e6
launches = sum(kernel["launches"] for kernel in cases["GPU time"]["kernels"])
start = time.perf_counter()
subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
plain = time.perf_counter() - start
print(f"{plain:.1f} s alone, {traced:.1f} s traced ({traced / plain - 1:+.1%}), {launches:,} launches")
