"""Matrices and suites that between them use every released key, and every word that a key takes."""

MODES = ["dynamic", "static", "whole-archive", "minimal"]

# The fixture library, from the loopback mirror.
LIBRARY = {
    "name": "library",
    "backend": "host",
    "suite": "small.yaml",
    "axes": {"cuda": 11.8, "cudnn": "9.10.1", "link": ["dynamic", "plain", "lean"]},
    "links": {"plain": {"cudnn": "static", "cublas": "dynamic"}, "lean": {"drop": "heuristic"}},
    "sources": {"cuda": "nvidia", "cudnn": "nvidia"},
    "gpus": ["A100", "sm_90"],
}
CONVOLUTION = {"input": [2, 8, 12, 12], "filter": [8, 8, 3, 3]}
# The fake runner acts on these names.
SMALL_SUITE = {
    "name": "small",
    "defaults": CONVOLUTION,
    "cases": [
        {"name": "plain", "model": "net", "weight": 2, "report": "made-up#1"},
        {"name": "capped", "workspace_limit": 1000},
        *({"name": name} for name in ["unsupported", "wrong-values", "failed"]),
    ],
    "relations": [{"time_of": "capped", "at_most": 1.5, "times": "plain", "says": "a cap is cheap"}],
}

# Its benchmark prints a time without touching the GPU that it is given.
PROJECT = {
    "name": "nightly",
    "backend": "host",
    "axes": {"group": ["a", "b"], "size": [1, 2]},
    "baseline": {"size": 1},
    "project": {
        "source": "source",
        "build": ["test ! -e scratch", "head -c ${size}000 /dev/zero >library"],
        "artifacts": "library",
        "ignore": "scratch",
        "packages": "make",
        "benchmark": {
            "command": "sh bench.sh",
            "startup": "echo 'load: 3 ms'; echo 'first-call: 4 ms'",
            "files": "bench.sh",
            "gpu": True,
            "time_limit": "90s",
        },
    },
    "gates": {"slowdown": "5%"},
}
BENCHMARK = 'echo "work: $((size * SLOWER * 100)) us"; echo "rest: 5 us"'

# The schema leaves these words to the reader. The first of each row is the axis.
AXIS_VALUES = [
    ["link", *MODES],
    ["linker", "ld", "gold", "lld", "mold"],
    ["link-order", "cudnn-first", "cublas-first"],
    ["gc-sections", "off", "on"],
    ["architectures", "80-real;90", "75-virtual", "all", "all-major"],
    ["compress-mode", "default", "none", "speed", "balance", "size"],
    ["visibility", "default", "hidden"],
]
# An axis and a value as they may be typed, and as they are shown.
SPELLINGS = [
    ("linker", "bfd", "linker", "ld"),
    ("gc-sections", True, "gc-sections", "on"),
    ("CMAKE_CUDA_ARCHITECTURES", "compute_80", "architectures", "80-virtual"),
]

PROFILES = {
    **{f"all-{mode}": mode for mode in MODES},
    **{f"each-{mode}": {"cudnn": mode, "cublas": mode} for mode in MODES},
    "cut": {"cublas": "minimal", "archs": ["sm_80"], "drop": ["adv", "cublaslt", "nvrtc", "nvjitlink"]},
    "anew": {"relink": True, "archs": ["sm_90"]},
}

GPU_CLASS = {
    "partition": "gpus",
    "gres": "gpu:2",
    "constraint": "h100",
    "account": "team",
    "qos": "low",
    "mem": "1G",
    "time": "30min",
    "options": ["--exclusive"],
    "jobs": 2,
    "max_queued": 2,
}
SLURM = {
    **GPU_CLASS,
    "classes": {"shared": {}, "own": GPU_CLASS | {"partition": "own", "jobs": 1}},
    "retries": 0,
    "poll": "0.1s",
    "deadline": "1h",
}

GATE_NAMES = [
    "wrong_values",
    "required",
    "lost_kernels",
    "newly_lost_kernels",
    "slowdown",
    "size_budget",
    "deflated_budget",
    "growth",
]
GATES = [
    {
        "cells": "all",
        "against": "baseline",
        "if_unevaluated": "fail",
        "size_budget": "2MB",
        "deflated_budget": "1MB",
        "growth": "1%",
        "slowdown": "5%",
        "lost_kernels": ["sm_90"],
        "newly_lost_kernels": ["sm_80"],
        "wrong_values": True,
        "required": {"link": "dynamic"},
        "required_gpus": "H100",
        "accept": {
            "gate": "slowdown",
            "reason": "known",
            "cell": {"link": "lean"},
            "gpu": "H100",
            "case": "pl*",
            "up_to": "900%",
            "until": "2999-01-01",
        },
    },
    {"cells": {"link": "plain"}, "against": "earlier", "if_unevaluated": "warn", "growth": "5MB"},
    {"cells": True, "against": "auto", "required": "all", "lost_kernels": "all"},
    {
        "cells": False,
        "required": True,
        "accept": [{"gate": name, "reason": "known", "cell": {"link": "dynamic"}} for name in GATE_NAMES],
    },
    {"required": False, "wrong_values": True},
]

RNN = {"op": "rnn", "input_size": 16, "hidden_size": 24, "layers": 2, "sequence": 7, "batch": 4}
# Each must reach the runner as it is written here.
CASES = [
    {"op": "conv", **CONVOLUTION, "pad": [1, 2], "stride": [2, 1], "dilation": [1, 2], "flip": True},
    {"input": [2, 8, 12], "filter": [8, 2, 3], "groups": 4, "workspace_limit": 10, "free_memory": 20},
    {**RNN, "bidirectional": True, "split": True, "dropout": 0.5, "algorithm": 1},
    {"op": "gemm", "m": 3, "n": 4, "k": 5, "transpose_a": True, "transpose_b": True},
    {"dtype": "fp16", "compute": "fp16", "report": "made-up#2", "model": "net", "weight": 3},
    {"dtype": "fp64", "compute": "fp64"},
    {"dtype": "bf16", "compute": "fp32"},
    {"search": "fixed", "algorithm": 2, "api": "graph"},
    *({"dtype": word} for word in ["fp32", "tf32"]),
    *({"pass": word} for word in ["fwd", "dgrad", "wgrad"]),
    *({**RNN, "pass": word} for word in ["inference", "training"]),
    *({**RNN, "cell": word} for word in ["relu", "tanh", "lstm", "gru"]),
    *({"math": word} for word in ["default", "tensor-op", "allow-conversion", "fma"]),
    *({"layout": word} for word in ["channels_first", "channels_last"]),
    *({"search": word, "api": "legacy"} for word in ["heuristic", "exhaustive"]),
]
FULL_SUITE = {
    "format": 1,
    "name": "full",
    "description": "Every key.",
    "include": "small.yaml",
    "skip": ["fail*"],
    "defaults": CONVOLUTION,
    "cases": [
        *({"name": str(number), **case} for number, case in enumerate(CASES)),
        {
            "name": "group",
            "time_limit": "30s",
            "api": "graph",
            "cases": [{"name": "knobs", "algorithm": 3, "knobs": {"tile_size": 1}, "pass": ["fwd", "dgrad"]}],
        },
    ],
}
