"""A fake of the runner, whose times are made up. It speaks as the released runner does, which bundles hold.

A case takes 100 us, and twice that with tensors 1 high. It takes eight times as long in a cell that lacks the
fixture's fast kernel or its heuristic library. A case's name can ask for a fault.
"""

import json
import os
import sys

FAST = "_Z39cutlass_tensorop_f16_s16816fprop_128x64N7fixture7ForwardE"
SLOW = "_ZN7fixture23implicit_convolve_sgemmENS_7ForwardE"
HEURISTIC = "libcudnn_heuristic"


def say(**event: object) -> None:
    print("@matrix", json.dumps(event))


with open(sys.argv[1]) as file:
    job = json.load(file)
folder = os.path.dirname(job["payload"])
loaded = sorted(os.listdir(folder))
is_dynamic = "libcudnn.so.9" in loaded
absent = [HEURISTIC] if is_dynamic and f"{HEURISTIC}.so.9" not in loaded else []
with open(job["payload"], "rb") as file:
    fast = not absent and (is_dynamic or FAST.encode() in file.read())

say(device={"sm": "sm_90"})
say(warning="a fake runner made these times up")
for task in job["tasks"]:
    work = task["work"]
    name = work["name"]
    time = (
        (100 if fast else 800) * (2 if work["conv"]["input"][2:3] == [1] else 1) * float(os.environ["SLOWER"])
    )
    kernel = FAST if fast else SLOW
    if name == "capped":
        time, kernel = time * 3, SLOW
    outcome = {
        "index": task["index"],
        "status": "ok",
        "algorithm": "fake",
        "samples_us": [time] * 5,
        "error_share": 0.5,
        "kernels": [{"symbol": kernel, "launches": 1, "microseconds": time}],
        "notes": ["made up"],
    }
    if name == "capped":
        outcome["passed_over"] = {"algorithm": "fake", "workspace_bytes": 2000, "available_bytes": 1000}
        outcome["algorithm"] = "frugal"
    if name in ("unsupported", "wrong-values", "failed") and not fast:
        outcome |= {"status": name, "reason": "as the case's name asks"}
    if work["conv"]["search"] == "fixed" and os.environ.get("NO_FIXED_ALGORITHM"):
        outcome |= {"status": "unsupported", "reason": "as the variable asks"}
    say(begin=task["index"])
    say(outcome=outcome)
    if job["mode"] == "survey":
        with open(os.environ["NOTES"] + "/cases", "a") as file:
            print(json.dumps(work), file=file)
say(libraries={"loaded": loaded, "foreign": [], "absent": absent})
say(startup={"load_ms": 1.5, "first_call_ms": 2.5, "host_memory_bytes": 3, "gpu_memory_bytes": 4})
