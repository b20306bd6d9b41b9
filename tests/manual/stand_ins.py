"""The files and programs that each page's examples name, made of the fixture library and of sample data."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import tomllib
from pages import MATRIX, ROOT

FIXTURE = ROOT / "build/fixture/8.9.7/lib"
DATA = ROOT / "tests/data"
# A project whose benchmark prints a time without touching the GPU that it is given.
NIGHTLY = """
name: nightly
backend: host
axes: {kind: [dynamic, static], group: [a, b]}
baseline: {kind: dynamic}
project:
  source: source
  build: head -c $(cat size) /dev/zero >library
  artifacts: library
  benchmark: {command: "echo 'work: 100 us'"}
"""
CHECKOUT_PARTS = {
    "README.md": ["scripts", "matrices"],
    "choose-a-build.md": ["examples", "reports"],
    "nightly.md": ["examples"],
    "project.md": ["examples"],
    "try-an-upgrade.md": ["examples", "reports"],
}


def shell(script: str, folder: Path) -> subprocess.CompletedProcess[str]:
    path = (
        f"{folder}/tools:{MATRIX.parent}:{os.environ['PATH']}:{ROOT}/build/env/bin:{ROOT}/build/test-env/bin"
    )
    return subprocess.run(
        ["bash", "-eo", "pipefail", "-c", script],
        cwd=folder,
        env=os.environ | {"PATH": path, "FIXTURE": str(FIXTURE), "BASH_ENV": f"{folder}/exports.sh"},
        capture_output=True,
        text=True,
    )


def prepare(script: str, folder: Path) -> None:
    done = shell(script, folder)
    assert done.returncode == 0, done.stdout + done.stderr


def installed_cudnn() -> str:
    header = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"), "include/cudnn_version.h").read_text()
    return ".".join(re.findall(r"#define CUDNN_(?:MAJOR|MINOR|PATCHLEVEL) (\d+)", header))


def write_tool(folder: Path, name: str, script: str) -> None:
    (folder / "tools").mkdir(exist_ok=True)
    (folder / "tools" / name).write_text(f"#!/bin/sh\n{script}\n")
    (folder / "tools" / name).chmod(0o755)


def training_program(folder: Path) -> None:
    write_tool(
        folder, "python", f'cp "{DATA}/conv1d-first.log" "$(echo "$CUDNN_LOGDEST_DBG" | sed s/%i/$$/)"'
    )


def logs(folder: Path) -> None:
    training_program(folder)
    for name, sample in {"cudnn": "first", "pytorch": "first", "onnxruntime": "second"}.items():
        shutil.copy(DATA / f"conv1d-{sample}.log", folder / f"{name}.log")


def packages(folder: Path) -> None:
    prepare(
        """
        cp $FIXTURE/libcudnn_{cnn,ops}_infer.so.8 .
        python3 -m zipfile --create app.whl libcudnn_{cnn,ops}_infer.so.8
        cp app.whl last-release.whl
        """,
        folder,
    )


def static_link(folder: Path) -> None:
    (folder / "app.cpp").write_text(
        'extern "C" int cudnnCreate(), cudnnConvolutionForward();\n'
        "int app() { return cudnnCreate() + cudnnConvolutionForward(); }\n"
    )
    prepare(
        """
        cp $FIXTURE/libcudnn_cnn_infer_static.a libcublas_static.a
        cp $FIXTURE/libcudnn_ops_infer_static.a libcublasLt_static.a
        cp $FIXTURE/libcudnn_cnn_infer.so libcublas.so
        cp $FIXTURE/libcudnn_ops_infer.so libcublasLt.so
        ar qc libculibos.a
        g++ -fPIC -c app.cpp
        g++ -shared app.o libcublas_static.a libcublasLt_static.a -o libapp.so
        """,
        folder,
    )


def timed_runs(folder: Path) -> None:
    (folder / "reports").symlink_to(ROOT / "reports")
    results = (ROOT / "reports/h100/results.json").read_text()
    for name, gpu in {"h100-run": "H100", "a100-run": "A100"}.items():
        (folder / name).mkdir()
        (folder / name / "results.json").write_text(results.replace("NVIDIA H100", f"NVIDIA {gpu}"))


def nightly_runs(folder: Path) -> None:
    write_tool(folder, "nvidia-smi", 'echo "0, GPU-0, ${MODEL:-H100}, 580.1, 1, 1, 1, 9.0"')
    (folder / "source").mkdir()
    (folder / "source/size").write_text("1000000")
    (folder / "nightly.yaml").write_text(NIGHTLY)
    prepare(
        """
        matrix run nightly.yaml --out last-night
        matrix bundle nightly.yaml --out earlier-bundle
        matrix bench earlier-bundle --shard 2/2 --out h100-2
        for shard in 1 2; do MODEL=T4 matrix bench earlier-bundle --shard $shard/2 --out t4-$shard; done
        """,
        folder,
    )


def earlier_nights(folder: Path) -> None:
    nightly_runs(folder)
    prepare(
        "echo 1500000 >source/size; matrix run nightly.yaml --out bigger; echo 1000000 >source/size", folder
    )
    results = json.loads((folder / "last-night/results.json").read_text())
    for night in range(30):
        (folder / "night.json").write_text(
            json.dumps(results | {"created": f"{1980 + night}-01-01T00:00:00Z"})
        )
        prepare("matrix history history.sqlite --add night.json", folder)


def own_project(folder: Path) -> None:
    shutil.copy(ROOT / "examples/blur/CMakeLists.txt", folder)
    shutil.copy(ROOT / "examples/softclip/setup.py", folder)


def own_wheel(folder: Path) -> None:
    prepare(
        """
        mkdir app-1.0.dist-info && touch app-1.0.dist-info/RECORD
        g++ -shared $FIXTURE/../../../tests/fixture/dgrad.cu.o -o libapp.so
        python3 -m zipfile --create app.whl libapp.so app-1.0.dist-info
        """,
        folder,
    )


def deployed_program(folder: Path) -> None:
    for name in ["train.py", "evaluate.py"]:
        (folder / name).write_text(
            "import ctypes, sys, sysconfig\n"
            "library = ctypes.CDLL(sysconfig.get_path('platlib') + '/app/libapp.so')\n"
            "sys.exit(library.work(''.join(sys.argv[1:]).encode()))\n"
        )
    script = (
        "import layouts, pathlib, small_stack; here = small_stack.build(pathlib.Path.cwd(), '.venv');"
        "layouts.write_layout(here / 'image', [layouts.packages_of(here / '.venv')])"
    )
    prepare(
        f'MATRIX={MATRIX} PYTHONPATH={ROOT}/tests/package/prune {sys.executable} -B -c "{script}"', folder
    )


def lay_out(page: str, folder: Path) -> None:
    """Gives `folder` what the page takes its reader to have, of the checkout too."""
    for part in CHECKOUT_PARTS.get(page, []):
        (folder / part).symlink_to(ROOT / part)
    makers = {
        "environments.md": deployed_program,
        "fleet.md": nightly_runs,
        "gates.md": earlier_nights,
        "inspect.md": packages,
        "logs.md": logs,
        "minimize.md": static_link,
        "project.md": own_project,
        "prune.md": own_wheel,
        "report.md": timed_runs,
    }
    if page in makers:
        makers[page](folder)


def use_yaml(text: str, folder: Path) -> str:
    """Returns a command that reads the text as a suite, or else as a matrix or a part of one."""
    keys = re.findall(r"^(\w+):", text, re.MULTILINE)
    if "cases" in keys:
        (folder / "example-suite.yaml").write_text(text)
        return "matrix run smoke --only link=dynamic --suite example-suite.yaml --out example"
    rest = "" if "axes" in keys else "axes: {cuda: 11.8, cudnn: 9.10.1, link: [dynamic, minimal]}\n"
    (folder / "example.yaml").write_text(rest + text.replace("sha256: …", "sha256: " + "a" * 64))
    return "matrix plan example.yaml --offline"


def use_cibuildwheel(text: str, folder: Path) -> str:
    """Returns the text's audit command as cibuildwheel would run it, on the wheel in dist/."""
    with (folder / "pyproject.toml").open("a") as settings:
        settings.write(text)
    command: str = tomllib.loads(text)["tool"]["cibuildwheel"]["linux"]["audit-command"]
    return command.format(wheel="dist/*.whl")


def use_cmake(text: str, folder: Path) -> str:
    """Returns a command that builds the library `app` with the text, and fails if it loses a kernel."""
    (folder / "minimal/CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.18)\nproject(app CXX)\nadd_library(app SHARED ../app.cpp)\n" + text
    )
    return """
        cmake -S minimal -B cmake -DCUDAToolkit_LIBRARY_DIR="$PWD" && cmake --build cmake
        matrix minimize --archive libcublas_static.a --archive libcublasLt_static.a \
          --binary cmake/libapp.so --json | grep '"lost": 0'
    """
