"""`inspect --here` and `--with-dependencies` on small made-up packages, and the tables against nvcc."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import pytest

MATRIX = os.environ["MATRIX"]
NVCC = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin/nvcc"
DATA = Path(__file__).parents[2] / "data"
MACHINE = ["--here", "--gpu", "A100", "--driver", "615"]
KERNEL = "__global__ void k(float* p) { *p += 1; }"


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("LD_LIBRARY_PATH", raising=False)


def inspect(*words: object) -> Any:
    done = subprocess.run([MATRIX, "inspect", *map(str, words), "--json"], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def faults(summary: Any) -> dict[str, Any]:
    return {each["kind"]: each for each in summary["findings"] if each["severity"] != "note"}


def library(path: Path, source: str, *flags: object) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    command = ["gcc", "-xc", "-", "-xnone", "-shared", "-fPIC", f"-Wl,-soname,{path.name},--no-as-needed"]
    subprocess.run([*command, *map(str, flags), "-o", path], input=source, text=True, check=True)
    return path


def describe(site: Path, name: str, version: str, *requirements: str) -> None:
    info = site / f"{name}-{version}.dist-info"
    info.mkdir(parents=True)
    fields = "".join(f"Requires-Dist: {each}\n" for each in requirements)
    (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{fields}")
    (info / "WHEEL").write_text("Wheel-Version: 1.0\nTag: py3-none-any\n")
    files = [path.relative_to(site) for path in (site / name).rglob("*") if path.is_file()]
    (info / "RECORD").write_text("".join(f"{file},,\n" for file in files))


def environment(framework_has: str) -> Path:
    """`ext` was linked against a `frame` that has frame_new()."""
    site = Path("venv/lib/python3.11/site-packages")
    linked = library(Path("built/libframe.so"), "void frame_old() {} void frame_new() {}")
    library(site / "frame/libframe.so", framework_has)
    module = "void frame_new(); void PyInit__C() { frame_new(); }"
    library(site / "ext/_C.abi3.so", module, linked, "-Wl,--enable-new-dtags,-rpath,$ORIGIN/../frame")
    shutil.copy(DATA / "concat-13.5.fatbin", site / "frame")
    describe(site, "frame", "1.0")
    describe(site, "ext", "2.0", "frame>=1.0")
    Path("venv/pyvenv.cfg").touch()
    return site


def test_a_healthy_environment_takes_a_few_lines() -> None:
    environment("void frame_new() {}")
    done = subprocess.run([MATRIX, "inspect", "venv", *MACHINE, "--check"], capture_output=True, text=True)
    assert done.returncode == 0
    assert done.stdout.startswith("venv should run here: A100, driver 615")
    assert len(done.stdout.splitlines()) <= 5


def test_both_packages_of_a_missing_symbol_are_named() -> None:
    environment("void frame_old() {}")
    finding = faults(inspect("venv", *MACHINE))["undefined-symbol"]
    assert "of ext 2.0" in finding["summary"]
    assert "of frame 1.0" in finding["summary"]


def test_the_library_path_is_this_machines(monkeypatch: pytest.MonkeyPatch) -> None:
    environment("void frame_new() {}")
    folder = library(Path("elsewhere/libframe.so"), "void frame_old() {}").parent.resolve()
    monkeypatch.setenv("LD_LIBRARY_PATH", str(folder))
    assert (
        f"Take {folder} out of LD_LIBRARY_PATH"
        in faults(inspect("venv", *MACHINE))["undefined-symbol"]["remedy"]
    )


def test_a_back_end_without_its_library_is_optional() -> None:
    site = environment("void frame_new() {}")
    tbb = library(Path("built/libtbb.so.12"), "")
    library(site / "jit/tbbpool.abi3.so", "void PyInit_tbbpool() {}", tbb)
    library(site / "jit/_core.abi3.so", "void PyInit__core() {}")
    describe(site, "jit", "1.0")
    assert not faults(inspect("venv", *MACHINE))
    library(site / "jit/_core.abi3.so", "void PyInit__core() {}", tbb)
    assert "libtbb.so.12" in faults(inspect("venv", *MACHINE))["missing-library"]["summary"]


def test_of_several_versions_only_the_packages_own_is_asked_for() -> None:
    site = environment("void frame_new() {}")
    names = 'const char *older = "libnvrtc.so.11.2", *newer = "libnvrtc.so.12"; void PyInit_nvrtc() {}'
    library(site / "arrays_cuda12x/nvrtc.abi3.so", names)
    describe(site, "arrays_cuda12x", "1.0")
    assert faults(inspect("venv", *MACHINE))["missing-library"]["summary"].startswith("libnvrtc.so.12 is not")


def test_a_bundled_cudnn_needs_the_parts_of_its_own_version() -> None:
    site = environment("void frame_new() {}")
    names = 'const char* part = "libcudnn_ops.so"; unsigned long cudnnGetVersion() { return 80900; }'
    loader = library(site / "speech/libs/libcudnn-74a4c495.so.8.9.0", names)
    library(site / "speech/_ext.abi3.so", "void PyInit__ext() {}", loader, "-Wl,-rpath,$ORIGIN/libs")
    library(site / "frame/libcudnn_ops.so.9", "")
    describe(site, "speech", "1.0")
    assert "libcudnn_ops.so.8" in faults(inspect("venv", *MACHINE))["missing-library"]["summary"]


def test_a_bundled_library_does_not_cover_for_a_packages_own_kernels() -> None:
    site = environment("void frame_new() {}")
    (site / "old").mkdir()
    Path("blas.cu").write_text(KERNEL + 'extern "C" int cublasGetVersion_v2() { return 100200; }')
    Path("own.cu").write_text(KERNEL + 'extern "C" void PyInit__C() {}')
    shared = [NVCC, "-shared", "-Xcompiler=-fPIC"]
    blas = ["-arch=compute_75", "-Xlinker=-soname,libcublas.so.10", "blas.cu"]
    subprocess.run([*shared, *blas, "-o", site / "old/libcublas.so.10"], check=True)
    own = ["-gencode=arch=compute_75,code=sm_75", "own.cu", f"-L{site}/old"]
    linking = "-Xlinker=--no-as-needed,-l:libcublas.so.10,-rpath,\\$ORIGIN"
    subprocess.run([*shared, *own, linking, "-o", site / "old/_C.abi3.so"], check=True)
    describe(site, "old", "1.0")
    assert faults(inspect("venv", *MACHINE))["no-code-for-gpu"]["summary"].startswith("old 1.0 has no code")


@pytest.mark.parametrize(("has", "found"), [("frame_new", set()), ("frame_old", {"undefined-symbol"})])
def test_a_wheels_dependencies_are_fetched_on_request(
    has: str, found: set[str], monkeypatch: pytest.MonkeyPatch
) -> None:
    site = environment(f"void frame_other() {{}} void {has}() {{}}")
    for name in ("frame-1.0", "ext-2.0"):
        with zipfile.ZipFile(f"{name}-py3-none-any.whl", "w") as wheel:
            for file in site.glob(name.split("-")[0] + "*/*"):
                wheel.write(file, file.relative_to(site))
    alone = inspect("ext-2.0-py3-none-any.whl")
    assert "--with-dependencies" in alone["unchecked"][0]["remedy"]
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(Path.cwd()))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    whole = inspect("ext-2.0-py3-none-any.whl", "--with-dependencies")
    assert (set(faults(whole)), whole["unchecked"]) == (found, [])


def test_cubins_that_share_one_frame_are_read() -> None:
    """The sample is KERNEL, from CUDA 13.5's `nvcc -fatbin --concat`."""
    summary = inspect(DATA / "concat-13.5.fatbin", "--gpu", "H100", "--thorough")
    assert summary["kernels_by_sm"] == {"sm_80": 1, "sm_90a": 1, "sm_107": 1, "sm_120": 1}
    assert summary["drivers"][0]["least_driver"] == "615"


@pytest.mark.parametrize("form", ["sm", "compute"])
def test_the_tables_know_all_that_this_nvcc_makes(form: str) -> None:
    listed = subprocess.run([NVCC, "--list-gpu-code"], capture_output=True, text=True, check=True)
    gpus = listed.stdout.split()
    Path("k.cu").write_text(KERNEL)
    targets = [f"-gencode=arch=compute_{gpu[3:]},code={form}_{gpu[3:]}" for gpu in gpus]
    subprocess.run([NVCC, "-fatbin", "-t2", *targets, "k.cu"], check=True)
    summary = inspect("k.fatbin", "--gpu", ",".join(gpus), "--driver", "999")
    assert {row["gpu"] for row in summary["drivers"] if row["least_driver"]} == set(gpus)
    assert "driver-not-known" not in {each["kind"] for each in summary["findings"]}
