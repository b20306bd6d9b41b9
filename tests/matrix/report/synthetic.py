"""Made-up results in the shape of real ones, for the page's tests and its benchmark."""

import itertools
import random
import statistics
from dataclasses import dataclass
from typing import Any

Json = dict[str, Any]

MB = 1_000_000
SMS = ["sm_50", "sm_60", "sm_70", "sm_75", "sm_80", "sm_86", "sm_90"]
T4 = {"name": "Tesla T4", "sm": "sm_75", "driver": "580.65.06", "memory_bytes": 16 << 30}
A100 = {"name": "NVIDIA A100", "sm": "sm_80", "driver": "580.65.06", "memory_bytes": 80 << 30}
FAST_KERNEL = "turing_h1688cudnn_128x128_ldg8_relu_exp_small_nhwc_tn_v1"
FALLBACK_KERNEL = "void cudnn::detail::dgrad_alg1_engine<__half, 128, 5, 5, 3, 3, 3, false, true>(int, int)"
LOST_MEMBER = "sm_75_sass_wrapper_part0.asm.cu.o"
SLOW_CASE = "stride4-dgrad"
NO_ARCHIVE = "static cuDNN is in no package registry; pass --accept-nvidia-license to download it"


def shipped_file(name: str, library: str, size: int) -> Json:
    per_sm = size // 10
    code = per_sm * len(SMS)
    return {
        "name": name,
        "library": library,
        "bytes": size,
        "deflated_bytes": size * 6 // 10,
        "bytes_by_section": {".nv_fatbin": code, ".text": per_sm, ".rodata": size - code - per_sm},
        "bytes_by_sm": dict.fromkeys(SMS, per_sm) | {"host": size - code},
    }


def lost_group(member: str, sm: str, names_by_family: dict[str, list[str]]) -> Json:
    return {
        "library": "cudnn",
        "archive": "libcudnn_static.a",
        "member": member,
        "member_bytes": 160_000,
        "sm": sm,
        "names_by_family": names_by_family,
    }


def coverage(mode: str, groups: list[Json]) -> Json:
    lost = dict.fromkeys(SMS, 0)
    for group in groups:
        lost[group["sm"]] += sum(map(len, group["names_by_family"].values()))
    unused = 300 if mode in ("static", "minimal") else 0
    by_sm = {
        sm: {"reference": 9000, "present": 9000 - unused - count, "lost": count, "unused": unused}
        for sm, count in lost.items()
    }
    return {
        "lost": sum(lost.values()),
        "lost_by_sm": {sm: count for sm, count in lost.items() if count},
        "libraries": [{"library": "cudnn", "mode": mode, "by_sm": by_sm}],
        "lost_kernels": groups,
    }


def built_cell(axes: dict[str, str], files: list[Json]) -> Json:
    name = "_".join(axes.values())
    return {
        "id": name,
        "axes": axes,
        "status": "ok",
        "backend": "docker",
        "baseline": "_".join((axes | {"link": "dynamic"}).values()),
        "size": {
            "shipped_bytes": sum(file["bytes"] for file in files),
            "deflated_bytes": sum(file["deflated_bytes"] for file in files),
            "files": files,
        },
        "timings": [],
        "provenance": {
            "cuda_version": "11.8.89",
            "packages": [{"name": "cudnn", "version": "8.9.7.29", "source": "conda", "sha256": "5e" * 32}],
            "image": "matrix-build:bookworm",
            "linker": "GNU ld 2.40",
            "link_line": "g++ -shared payload.o -L$CUDNN/lib -lcudnn -o libpayload.so",
            "reproduce": f"matrix run example.yaml --only link={axes.get('link')}",
        },
    }


@dataclass
class Bench:
    """Times cases, with the noise of a quiet GPU."""

    rng: random.Random
    samples: int = 10

    def case(self, name: str, time: float, kernels: list[str], ratio: float | None) -> Json:
        """`time` is the baseline's, and `ratio` is None for the baseline itself."""
        own = time * (ratio or 1)
        samples = [[round(own * self.rng.gauss(1, 0.004), 2) for _ in range(self.samples)] for _ in range(3)]
        median = statistics.median(itertools.chain(*samples))
        result = {
            "name": name,
            "description": "N8 C64 64x64, K64 4x4, stride 4, fp16",
            "status": "ok",
            "median_us": median,
            "samples_us": samples,
            "algorithm": "ALGO_1",
            "workspace_bytes": 32 << 20,
            "kernels": [
                {"name": each, "launches": 1, "microseconds": median / len(kernels)} for each in kernels
            ],
        }
        return result | ({"comparison": comparison(median / time)} if ratio else {})

    def run(self, gpu: Json, cell: Json, cases: list[Json]) -> Json:
        size = cell["size"]["shipped_bytes"]
        startup = [
            {
                "module_loading": mode,
                "load_ms": size / MB * factor * self.rng.gauss(1, 0.02),
                "first_call_ms": 90 * factor,
                "host_memory_bytes": int(size * factor),
                "gpu_memory_bytes": int(600 * MB * factor),
            }
            for mode, factor in (("lazy", 0.2), ("eager", 1.1))
        ]
        ratios = [each["comparison"]["ratio"] for each in cases if "comparison" in each]
        overall = {"overall": comparison(statistics.geometric_mean(ratios))} if ratios else {}
        return {"gpu": gpu, "startup": startup, "cases": cases} | overall


def comparison(ratio: float) -> Json:
    verdict = "slower" if ratio > 1.03 else "faster" if ratio < 0.97 else "same"
    return {"verdict": verdict, "ratio": ratio, "low": ratio / 1.008, "high": ratio * 1.008}


def results(name: str, cells: list[Json]) -> Json:
    sizes = {cell["id"]: cell["size"]["shipped_bytes"] for cell in cells if "size" in cell}
    for cell in cells:
        if "size" in cell and cell["baseline"] in sizes:
            cell["size"]["increase_bytes"] = sizes[cell["id"]] - sizes[cell["baseline"]]
    return {
        "format": 1,
        "tool_version": "0.1.0",
        "name": name,
        "created": "2026-12-25T06:00:00Z",
        "suite": "regressions",
        "axis_names": list(cells[0]["axes"]),
        "cells": cells,
    }


def example_run(bench: Bench, gpu: Json, cell: Json) -> Json:
    link = cell["axes"]["link"]
    level = 1.0 if cell["axes"]["cudnn"] == "8.9.7" else 1.04
    ratio = None if link == "dynamic" else 1.0
    cases = [bench.case(f"conv{i}-fwd", 40 * 3**i * level, ["implicit_gemm"], ratio) for i in range(5)]
    if link == "static" and gpu is T4:
        slow = bench.case(SLOW_CASE, 213 * level, ["nchw_to_nhwc", FALLBACK_KERNEL], 4.0)
        slow["causes"] = [
            {
                "kind": "kernel-missing",
                "evidence": "The baseline ran a kernel that this build lacks.",
                "remedy": f"Link {LOST_MEMBER}, as the link mode 'minimal' does.",
                "remedy_bytes": 160_000,
                "kernels": [FAST_KERNEL],
            }
        ]
    else:
        slow = bench.case(SLOW_CASE, 213 * level, ["nchw_to_nhwc", FAST_KERNEL], ratio)
    if link == "miscompiled":
        cases[0] |= {"status": "wrong-values", "reason": "12 of 64 sampled outputs differ"}
        del cases[0]["comparison"]
    return bench.run(gpu, cell, [*cases, slow])


def example_cell(cudnn: str, link: str) -> Json:
    scale = 1.0 if cudnn == "8.9.7" else 0.8
    if link == "dynamic":
        sizes = [
            ("libpayload.so", "payload", 1),
            ("libcudnn.so.8", "cudnn", 900),
            ("libcublas.so.11", "cublas", 600),
        ]
    else:
        payloads = {"static": 700, "minimal": 702, "whole-archive": 1100, "miscompiled": 500, "untimed": 600}
        sizes = [("libpayload.so", "payload", payloads[link])]
    files = [shipped_file(name, library, round(size * scale) * MB) for name, library, size in sizes]
    cell = built_cell({"cudnn": cudnn, "link": link}, files)
    groups = [
        lost_group(LOST_MEMBER, "sm_75", {"dgrad fp16": [FAST_KERNEL, "turing_h1688cudnn_256x64_dgrad"]}),
        lost_group(
            "sm_75_sass_wrapper_part1.asm.cu.o",
            "sm_75",
            {"gemm int8": [f"turing_igemm_{i}" for i in range(70)]},
        ),
    ]
    cell["coverage"] = coverage(link, groups if link == "static" else [])
    mode = link if link in ("dynamic", "minimal", "whole-archive") else "static"
    cell["link"] = {"cudnn": mode, "cublas": mode}
    return cell


def example(*, timed: bool = True) -> Json:
    """Static cuDNN loses kernels that a T4 needs. The two smallest builds are wrong and untimed."""
    bench = Bench(random.Random(1))
    links = ["dynamic", "static", "minimal", "whole-archive"]
    cells = [example_cell(cudnn, link) for cudnn in ("8.0.5", "8.9.7") for link in links]
    if timed:
        cells += [example_cell("8.9.7", "miscompiled"), example_cell("8.9.7", "untimed")]
    for cell in cells:
        if timed and cell["axes"]["link"] != "untimed":
            cell["timings"] = [example_run(bench, gpu, cell) for gpu in (T4, A100)]
        else:
            cell["not_timed_reason"] = "no GPU was found"
    for link in links:
        status, reason = (
            ("failed", "ld: relocation overflow") if link == "dynamic" else ("unavailable", NO_ARCHIVE)
        )
        cells.append(
            {
                "id": f"9.10_{link}",
                "axes": {"cudnn": "9.10", "link": link},
                "status": status,
                "reason": reason,
            }
        )
    return results("example", cells)


def own_project() -> Json:
    """A user's project: axes of its own, no coverage, and benchmarks that name no kernels."""
    bench = Bench(random.Random(2))
    cells = []
    for mode, size, ratio in (("none", 924, None), ("speed", 516, 1.0), ("size", 360, 1.3)):
        cell = built_cell({"compress": mode}, [shipped_file("libmine.so", "payload", size * MB)])
        cell["baseline"] = "none"
        cell["timings"] = [bench.run(A100, cell, [bench.case("import", 2e6, [], ratio)])]
        cells.append(cell)
    return results("mine", cells)


def varied(seed: int) -> Json:
    """The example with sizes, speeds and gaps drawn at random."""
    rng = random.Random(seed)
    run = example(timed=seed % 4 != 0)
    run["gpus"] = rng.sample(SMS, rng.randrange(3))
    if seed % 3 == 0:
        run["current"] = rng.choice(run["cells"])["id"]
    for cell in (each for each in run["cells"] if "size" in each):
        # Steps of 50 kB give ties, both between cells and in rounding.
        size = rng.choice([cell["size"]["shipped_bytes"], 600 * MB + rng.randrange(8) * 50_000])
        cell["size"] |= {"shipped_bytes": size, "deflated_bytes": size // rng.choice([2, 4])}
        cell["link"]["drop"] = ["heuristic"] if rng.random() < 0.15 else []
        if rng.random() < 0.2:
            del cell["coverage"]["libraries"][0]["by_sm"][rng.choice(SMS)]
        if rng.random() < 0.15:
            del cell["coverage"]
        cell["timings"] = [each for each in cell["timings"] if rng.random() < 0.9]
        for timing in cell["timings"]:
            factor = rng.choice([1, rng.uniform(0.9, 1.1)])
            processes, scatter = rng.choice([(3, 0)] * 8 + [(1, 0), (3, 0.05)])
            for case in timing["cases"]:
                scales = [factor * rng.gauss(1, scatter) for _ in range(processes)]
                case["samples_us"] = [
                    [time * scale for time in case["samples_us"][i]] for i, scale in enumerate(scales)
                ]
            if rng.random() < 0.1:
                rng.choice(timing["cases"])["status"] = "failed"
    return run


AWKWARD = '=1+1 </script><img src=x> <b>"it\'s"</b> &amp; | *a* [b](c) `d` <!--blocks--> %{x} é'


def awkwardly_named() -> Json:
    """The example, with every text that a user or a vendor chooses starting with AWKWARD."""
    fields = {"id", "baseline", "name", "reason", "description", "evidence", "remedy", "member", "archive"}
    fields |= {"algorithm", "library", "link_line", "reproduce", "image", "not_timed_reason", "suite"}

    def renamed(value: Any, is_name: bool = False) -> Any:
        if isinstance(value, dict):
            lists = ("axes", "kernels", "names_by_family")
            rename_all = is_name and not fields & value.keys()
            return {k: renamed(v, rename_all or k in fields or k in lists) for k, v in value.items()}
        if isinstance(value, list):
            return [renamed(each, is_name) for each in value]
        return f"{AWKWARD} {value}" if is_name and isinstance(value, str) else value

    run: Json = renamed(example())
    return run


def large(cell_count: int, case_count: int, lost_count: int) -> Json:
    """Every cell is built and timed. The static ones lose `lost_count` kernels in all, each named apart."""
    rng = random.Random(3)
    bench = Bench(rng)
    links = ["dynamic", "static", "minimal", "whole-archive", "static-cublas"]

    def kernel() -> str:
        tile = "x".join(str(rng.choice([16, 32, 64, 128, 256])) for _ in range(3))
        form = rng.choice(["fprop", "dgrad", "wgrad"]) + rng.choice(["_f16f16_f32", "_bf16_f32", "_tf32_f32"])
        name = f"implicit_gemm_{form}_tilesize{tile}_stage{rng.randrange(9)}"
        return f"void xmma::{name}<{rng.getrandbits(32)}>(Params)"

    times = [10 ** rng.uniform(1, 4.5) for _ in range(case_count)]
    versions = cell_count // len(links)
    cells = []
    for version in range(versions):
        # A new cuDNN brings new kernels, and a new CUDA does not.
        if version % 5 == 0:
            kernels = [[kernel() for _ in range(rng.randint(1, 3))] for _ in times]
        for link in links:
            axes = {"cuda": f"12.{version % 5}", "cudnn": f"9.{version // 5}", "link": link}
            cell = built_cell(
                axes, [shipped_file("libpayload.so", "payload", rng.randrange(400 * MB, 1600 * MB))]
            )
            members = lost_count // versions // 50 if link == "static" else 0
            groups = [
                lost_group(f"part{i}.cu.o", rng.choice(SMS), {f"gemm {i % 7}": [kernel() for _ in range(50)]})
                for i in range(members)
            ]
            cell["coverage"] = coverage(link, groups)
            cases = []
            for i, time in enumerate(times):
                ratio = rng.uniform(1.5, 5) if link == "static" and rng.random() < 0.05 else 1.0
                cases.append(bench.case(f"layer{i}", time, kernels[i], None if link == "dynamic" else ratio))
            cell["timings"] = [bench.run(A100, cell, cases)]
            cells.append(cell)
    return results("large", cells)
