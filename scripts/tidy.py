"""Runs clang-tidy on the files named, with the build's own flags.

clang-tidy cannot read GCC's precompiled headers, and without any it spends most of its time on the same few
libraries. So those are precompiled again here, with clang.
"""

import json
import os
import re
import shlex
import subprocess
import sys
import sysconfig
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
BUILD = ROOT / "build"
ENVIRONMENT = (BUILD / "env").resolve()
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
TARGET = "x86_64-conda-linux-gnu"
TOOLCHAIN = [
    f"--target={TARGET}",
    f"--gcc-toolchain={ENVIRONMENT}",
    f"--sysroot={ENVIRONMENT}/{TARGET}/sysroot",
]
LIBRARIES = ["-isystem", f"{ENVIRONMENT}/include"]
NOISE = re.compile(r"^\d+ warnings? (and \d+ errors? )?generated.*\n", re.MULTILINE)


def build_flags() -> dict[Path, list[str]]:
    """The flags that say what a file means: all but warnings and optimisation."""
    flags = {}
    for entry in json.loads((BUILD / "compile_commands.json").read_text()):
        words = shlex.split(entry["command"])
        kept = []
        for word, following in zip(words, words[1:], strict=False):
            if word in ("-isystem", "-include"):
                kept += [word, following]
            elif word.startswith(("-D", "-I", "-std=")):
                kept.append(word)
        flags[Path(entry["file"]).resolve()] = kept
    return flags


def without_include(flags: list[str]) -> list[str]:
    if "-include" not in flags:
        return flags
    at = flags.index("-include")
    return flags[:at] + flags[at + 2 :]


def precompile(target: str, flags: dict[Path, list[str]]) -> list[str]:
    header = BUILD / "CMakeFiles" / f"{target}.dir" / "cmake_pch.hxx"
    output = BUILD / f"{target}.clang.pch"
    inputs = [
        header,
        BUILD / "lint-env" / "installed-environment.yml",
        ENVIRONMENT / "installed-environment.yml",
    ]
    if not output.exists() or output.stat().st_mtime < max(file.stat().st_mtime for file in inputs):
        own_flags = without_include(flags[Path(f"{header}.cxx").resolve()])
        subprocess.run(
            [
                "clang-22",
                "--no-default-config",
                "-xc++-header",
                "-fpch-instantiate-templates",
                "-w",
                *TOOLCHAIN,
                *own_flags,
                header,
                "-o",
                output,
            ],
            check=True,
        )
    return ["-include-pch", str(output)]


def flags_outside_the_build(file: Path) -> list[str]:
    """For what is compiled in a cell or by nvcc. Of a .cu file, clang reads the host's side."""
    flags = [
        "-std=c++20",
        f"-I{ROOT}/src",
        f"-I{ROOT}/src/reproducer",
        f"-I{ROOT}/tests",
        *LIBRARIES,
        "-DSPDLOG_FMT_EXTERNAL",
        "-isystem",
        f"{CUDA}/include",
        "-DMATRIX_HAS_CUPTI",
    ]
    if file.parent.name == "softclip":
        for folder in (f"{BUILD}/lint-env/include", sysconfig.get_path("include")):
            flags += ["-isystem", folder]
        flags.append("-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE")
    if file.suffix == ".cu":
        flags += [
            "-xcuda",
            "--cuda-host-only",
            f"--cuda-path={CUDA}",
            "-nocudalib",
            "-Wno-unknown-cuda-version",
            "-isystem",
            f"{CUDA}/include/cccl",
        ]
    return flags


def units_of(names: list[str], flags: dict[Path, list[str]]) -> list[Path]:
    """Puts each stage's one compiled file in the place of the files that it includes. Those come first."""
    holder = {}
    for unit in (file for file in flags if file.parent.name == "Unity"):
        for included in re.findall(r'^#include "(.*)"', unit.read_text(), re.MULTILINE):
            holder[(ROOT / included).resolve()] = unit
    units = {holder.get(file, file) for file in (Path(name).resolve() for name in names)}
    return sorted(units, key=lambda unit: (unit.parent.name != "Unity", unit))


def main(names: list[str]) -> int:
    flags = build_flags()
    for_source, for_tests = precompile("matrix_headers", flags), precompile("matrix_test_headers", flags)

    def is_clean(file: Path) -> bool:
        # The build compiles the runner only against the tests' stand-in for CUDA.
        built = file in flags and not file.is_relative_to(ROOT / "src/reproducer")
        own = without_include(flags[file]) if built else flags_outside_the_build(file)
        if "-DSPDLOG_COMPILED_LIB" in own:
            own = own + (for_tests if "-DGTEST_LINKED_AS_SHARED_LIBRARY=1" in own else for_source)
        result = subprocess.run(
            ["clang-tidy", "--quiet", file, "--", "--no-default-config", *TOOLCHAIN, *own],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
        print(NOISE.sub("", result.stdout), end="", flush=True)
        return result.returncode == 0

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        return 0 if all(list(pool.map(is_clean, units_of(names, flags)))) else 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
