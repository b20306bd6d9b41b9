"""`matrix prune` as a user runs it. nvcc makes the GPU code; fake_cupti.cpp stands in for the GPU."""

import base64
import csv
import hashlib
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
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
FIXTURE = Path(MATRIX).parents[1] / "fixture/9.10.1/lib"
WHEEL = "app-1.0-py3-none-linux_x86_64.whl"
# Like cuDNN, it falls back in silence when a kernel is missing.
LIBRARY = """
#define FATBIN(name) extern const char name[] __attribute__((visibility("hidden"))); \
  asm(".pushsection .nv_fatbin,\\"a\\"\\n.balign 8\\n" #name \
      ": .incbin \\"" #name ".fatbin\\"\\n.popsection");
FATBIN(small_batch) FATBIN(large_batch) FATBIN(fallback)
_Bool fake_launch(const char*, const char*, unsigned);
int work(char size) {
  if (!fake_launch(fallback, "fallback", 10)) return 1;
  if (size == 's') return !fake_launch(small_batch, "small_batch", 100);
  if (size == 'x') return !fake_launch(large_batch, "large_batch", 100);
  return !fake_launch(large_batch, "large_batch", 100) && !fake_launch(fallback, "fallback", 900);
}
"""
BUILD = f"""
for name in small_batch large_batch fallback; do
  echo "extern \\"C\\" __global__ void $name(float* v) {{ _Pragma(\\"unroll\\")
    for (int i = 0; i < 400; ++i) v[i] *= v[i + threadIdx.x]; }}" >$name.cu
  {CUDA}/bin/nvcc -fatbin -no-compress $name.cu -o $name.fatbin \
    -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
done
mkdir -p app/lib driver tools
c++ -shared -fPIC -I{CUDA}/include {Path(__file__).parent}/fake_cupti.cpp -o driver/libcupti.so -ldl
cc -shared -fPIC library.c -o app/lib/libapp.so -Ldriver -lcupti '-Wl,-rpath,$ORIGIN/../../driver:'$PWD/driver
echo 'int unused;' | cc -shared -xc - -o app/lib/libunused.so
echo 'int work(char); int main(int n, char** words) {{ return work(*words[1]); }}' >main.c
cc main.c -o run -Lapp/lib -lapp -Wl,--disable-new-dtags,-rpath,$PWD/app/lib
cc main.c library.c -o program -Ldriver -lcupti '-Wl,-rpath,$ORIGIN/driver'
printf '#!/bin/sh\\necho "0, GPU-0, Fake GPU, 580.1, 1, 1, 1, 9.0"\\n' >tools/nvidia-smi
chmod +x tools/nvidia-smi
"""
MODULE = "import ctypes, os\nwork = ctypes.CDLL(os.path.dirname(__file__) + '/lib/libapp.so').work\n"


def test_a_stripped_copy_of_npp_is_known_by_its_kernels(tmp_path: Path) -> None:
    (tmp_path / "npp.cu").write_text(
        "struct NppiSize { int width; };\n"
        "template <typename T>\n"
        "__global__ void ForEachPixelNaiveInLargeImage(T* v, NppiSize s) { *v = s.width; }\n"
        "template __global__ void ForEachPixelNaiveInLargeImage(float*, NppiSize);\n"
    )
    flags = ["-shared", "-Xcompiler=-fPIC,-fvisibility=hidden", "-Xlinker=-s", "-arch=sm_80", "-cudart=none"]
    subprocess.run([CUDA / "bin/nvcc", *flags, "npp.cu", "-o", "libapp.so"], cwd=tmp_path, check=True)
    told = subprocess.check_output([MATRIX, "prune", tmp_path / "libapp.so", "--gpu=A100", "-n", "--json"])
    assert json.loads(told)["files"][0]["reason"] == "NPP, linked in"


@pytest.fixture(scope="module")
def built(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("built")
    (folder / "library.c").write_text(LIBRARY)
    subprocess.run(["sh", "-ec", BUILD], cwd=folder, check=True)
    (folder / "app/__init__.py").write_text(MODULE)
    with zipfile.ZipFile(folder / WHEEL, "w", zipfile.ZIP_DEFLATED) as wheel:
        for name in ["app/__init__.py", "app/lib/libapp.so"]:
            wheel.write(folder / name, name)
        wheel.writestr('app/caf\u00e9, "1".txt', "data")
        wheel.writestr("app-1.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: app\nVersion: 1.0\n")
        wheel.writestr("app-1.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n")
        wheel.writestr("app-1.0.dist-info/RECORD", "")
    return folder


class Pruning:
    def __init__(self, built: Path, folder: Path) -> None:
        self.built, self.folder = built, folder

    def run(self, *words: object, **variables: str) -> subprocess.CompletedProcess[str]:
        environment = os.environ | {"PATH": f"{self.built}/tools:{os.environ['PATH']}"} | variables
        command = [MATRIX, *map(str, words)]
        return subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)

    def __call__(self, *words: object, status: int = 0, **variables: str) -> Any:
        done = self.run("prune", "--json", *words, **variables)
        assert done.returncode == status, done.stdout + done.stderr
        return json.loads(done.stdout) if status < 2 else done.stderr


@pytest.fixture
def prune(built: Path, tmp_path: Path) -> Pruning:
    return Pruning(built, tmp_path)


def outcomes(report: Any) -> dict[str, str]:
    return {check["problem"]["kind"]: check["outcome"] for check in report["proof"]["checks"]}


def test_a_wheel_stays_valid_and_is_reproducible(prune: Pruning, built: Path, tmp_path: Path) -> None:
    report = prune(built / WHEEL, "--gpu", "H100", "--out", "first/")
    out = tmp_path / "first" / WHEEL
    assert report["bytes_after"] == out.stat().st_size < report["bytes_before"]
    assert prune(built / WHEEL, "--gpu", "H100", "--dry-run")["bytes_after"] == report["bytes_after"]
    prune(built / WHEEL, "--gpu", "H100", "--out", "again/", TZ="EST5")
    prune(out, "--gpu", "H100", "--out", "twice/")
    assert {(tmp_path / name / WHEEL).read_bytes() for name in ["again", "twice"]} == {out.read_bytes()}
    with zipfile.ZipFile(out) as wheel:
        *rows, own = csv.reader(wheel.read("app-1.0.dist-info/RECORD").decode().splitlines())
        assert [row[0] for row in [*rows, own]] == wheel.namelist()
        for name, digest, size in rows:
            content = wheel.read(name)
            encoded = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
            assert (digest, int(size)) == (f"sha256={encoded}", len(content))
    pip = [sys.executable, "-m", "pip", "install", "--no-index", "--target", "site", str(out)]
    subprocess.run(pip, cwd=tmp_path, check=True)
    subprocess.run(
        [sys.executable, "-c", "import app; exit(app.work(120))"], cwd=tmp_path / "site", check=True
    )


def test_a_folder_keeps_its_links_and_what_is_damaged(prune: Pruning, built: Path, tmp_path: Path) -> None:
    folder = Path(shutil.copytree(built / "app/lib", tmp_path / "in"))
    (folder / "absolute.so").symlink_to(folder / "libapp.so")
    (folder / "libhard.so").hardlink_to(folder / "libapp.so")
    (folder / "libshort.so").write_bytes((folder / "libapp.so").read_bytes()[:5000])
    report = prune(folder, "--gpu", "90", "--out", "out")
    treatments = {file["name"]: file["treatment"] for file in report["files"]}
    assert treatments == {"libapp.so": "pruned", "libshort.so": "not-understood", "libunused.so": "unchanged"}
    assert all(
        (tmp_path / "out" / name).samefile(tmp_path / "out/libapp.so")
        for name in ["absolute.so", "libhard.so"]
    )
    assert (tmp_path / "out/libshort.so").stat().st_size == 5000


def test_cuobjdump_lists_every_cubin_that_is_left(prune: Pruning, built: Path, tmp_path: Path) -> None:
    prune(built / "app/lib/libapp.so", "--gpu", "90", "--compress", "zstd", "--out", "out.so")
    listing = subprocess.check_output(["cuobjdump", "-symbols", tmp_path / "out.so"], text=True)
    assert "sm_80" not in listing
    assert all(kernel in listing for kernel in ["small_batch", "large_batch", "fallback"])


def test_nvidias_libraries_change_only_on_request(prune: Pruning, tmp_path: Path) -> None:
    library = FIXTURE / "libcudnn_engines_precompiled.so.9"
    report = prune(library, "--gpu", "90", "--compress", "zstd", "--strip-debug", "--out", "kept.so")
    assert (tmp_path / "kept.so").read_bytes() == library.read_bytes()
    assert report["files"][0]["unused_code_bytes"] > 0
    assert report["findings"][0]["kind"] == "proprietary-library"
    report = prune(library, "--gpu", "90", "--modify-nvidia-libraries", "--out", "cut.so")
    assert report["bytes_after"] < report["bytes_before"]
    assert report["findings"][0]["kind"] == "licence-restriction"
    assert prune.run("diff", library, "cut.so", "--gpu", "90").returncode == 0
    assert prune.run("diff", library, "cut.so", "--gpu", "80").returncode == 1


@pytest.mark.parametrize(
    ("words", "error"),
    [
        ("app --gpu 75 --out new/o", "no code of its own for T4"),
        ("app --leave-out nothing --out o", "has no file 'nothing'"),
        ("app --gpu 90+PTX --drop ptx --out o", "asks for PTX"),
        ("app --gpu 90", "--out is needed"),
        ("app --gpu 90 --out app/new", "the input is never changed"),
        ("app/lib/libapp.so --gpu 90 --out app/lib", "the input is never changed"),
        ("app --gpu 90 --out .", "not an empty folder"),
        ("app/__init__.py --gpu 90 --out o", "not a 64-bit ELF"),
        ("app app/lib/libapp.so --gpu 90 --out o", "unexpected argument"),
        ("escape.whl --gpu 90 --out o.whl", "leads out of the wheel"),
        ("app --gpu 90 --out o -- false", "with the original, the command exited with status 1"),
        ("app --gpu 90 --out o -- true", "loads nothing of app"),
    ],
)
def test_bad_input_writes_nothing(
    prune: Pruning, built: Path, tmp_path: Path, words: str, error: str
) -> None:
    shutil.copytree(built / "app", tmp_path / "app")
    with zipfile.ZipFile(tmp_path / "escape.whl", "w") as wheel:
        wheel.writestr("../outside", "")
    before = sorted(tmp_path.rglob("*"))
    assert error in prune(*words.split(), status=2)
    assert sorted(tmp_path.rglob("*")) == before


def test_the_proof_reaches_an_rpath_a_program_and_a_forked_child(prune: Pruning, built: Path) -> None:
    child = "import app, os\nif not os.fork(): os._exit(app.work(115))\nexit(os.wait()[1])"
    for name, command in {
        "app/lib/libapp.so": [built / "run", "small"],
        "program": ["sh", "-c", f"{built}/program small; exit $?"],
        WHEEL: [sys.executable, "-c", child],
    }.items():
        report = prune(built / name, "--gpu", "90", "--out", "out/", "--", *command)
        assert outcomes(report) == dict.fromkeys(
            ["files", "exit-status", "output", "kernels", "gpu-time"], "within"
        )
        measures = {measure["name"]: measure["pruned"] for measure in report["proof"]["measures"]}
        assert measures["gpu-time"] == pytest.approx(110)
        assert 0 < measures["start-up"] < 60e6
        assert measures["host-memory"] > 0
        for each in report["proof"]["measures"]:
            assert each["pruned"] / each["original"] == pytest.approx(each["comparison"]["ratio"], rel=1e-3)


def test_the_proof_of_a_wheel_does_not_change_the_output(prune: Pruning, built: Path, tmp_path: Path) -> None:
    prune(built / WHEEL, "--gpu", "90", "--out", "alone/")
    scribbles = "import app; open(app.__file__, 'a').write('#'); exit(app.work(115))"
    for name, command in {
        "installed": [built / "run", "small"],
        "path": [sys.executable, "-c", scribbles],
    }.items():
        report = prune(built / WHEEL, "--gpu", "90", "--out", f"{name}/", "--", *command)
        assert outcomes(report)["files"] == "within"
        assert (tmp_path / name / WHEEL).read_bytes() == (tmp_path / "alone" / WHEEL).read_bytes()


def test_the_proof_fails_for_the_wrong_gpu(prune: Pruning, built: Path) -> None:
    report = prune(built / "app", "--gpu", "A100", "--out", "out", "--", built / "run", "small", status=1)
    assert outcomes(report)["exit-status"] == "over"
    assert report["proof"]["causes"][0]["kind"] == "kernel-missing"
    assert "out" not in report and not any(prune.folder.iterdir())


def test_the_proof_compares_the_lines_that_the_original_repeats(prune: Pruning, tmp_path: Path) -> None:
    for name, answer in {"libk.so": 42, "same.so": "21 * 2; } int more() { return 0", "wrong.so": 7}.items():
        code = f"int answer() {{ return {answer}; }}"
        subprocess.run(
            ["cc", "-xc", "-shared", "-", "-o", tmp_path / name], input=code, text=True, check=True
        )
    script = "import ctypes, time; print(ctypes.CDLL('./libk.so').answer()); print(time.time_ns())"
    for name, outcome in {"same.so": "within", "wrong.so": "over"}.items():
        report = prune("libk.so", "--verify", name, "--", sys.executable, "-c", script, status=1)
        assert outcomes(report)["output"] == outcome
        assert "1 line of output could not be compared" in report["proof"]["notes"][0]


def test_another_workload_is_caught_and_its_kernel_named(prune: Pruning, built: Path, tmp_path: Path) -> None:
    flags = ["--gpu", "90", "--workload"]
    prune(built / "app", *flags, "--out", "whole", "--", built / "run", "small")
    assert (
        prune(built / "app", "--verify", "whole", "--", built / "run", "large")["proof"]["outcome"]
        == "within"
    )
    report = prune(
        built / "app", *flags, "--only-loaded-cubins", "--out", "out", "--", built / "run", "small"
    )
    assert report["findings"][0]["kind"] == "pruned-for-workload"
    assert [file["name"] for file in report["files"] if file["treatment"] == "stubbed"] == [
        "lib/libunused.so"
    ]
    assert f"{built}/run small` loaded on sm_90" in prune.run("inspect", "out").stdout
    for size, failing in {"large": "gpu-time", "x-large": "exit-status"}.items():
        report = prune(built / "app", "--verify", "out", "--", built / "run", size, status=1)
        assert outcomes(report)[failing] == "over"
        cause = report["proof"]["causes"][0]
        assert (cause["kind"], cause["kernels"]) == ("kernel-missing", ["large_batch"])


@pytest.mark.parametrize("variable", ["FAKE_PROFILER", "CUDA_INJECTION64_PATH"])
def test_a_profiler_leaves_the_kernels_not_known(prune: Pruning, built: Path, variable: str) -> None:
    words = ["prune", built / "app", "--gpu", "90", "--out", "out", "--", built / "run", "small"]
    done = prune.run(*words, **{variable: "/profiler.so"})
    assert done.returncode == 1
    assert "kernels, not known: a profiler holds CUPTI" in done.stdout


def test_a_profiler_that_the_command_starts_is_named(prune: Pruning, built: Path) -> None:
    command = ["env", "CUDA_INJECTION64_PATH=/profiler.so", built / "run", "small"]
    done = prune.run("prune", built / "app", "--gpu", "90", "--out", "out", "--", *command)
    assert "kernels, not known: a profiler holds CUPTI" in done.stdout


def test_a_matrix_prunes_one_build_and_names_its_kernels(prune: Pruning, built: Path, tmp_path: Path) -> None:
    (tmp_path / "source").mkdir()
    (tmp_path / "matrix.yaml").write_text(f"""
backend: host
axes: {{prune-for: [all, H100], prune-compress: [none, zstd]}}
exclude: [{{prune-for: all, prune-compress: zstd}}]
baseline: {{prune-for: all, prune-compress: none}}
project:
  source: source
  build: cp {built}/app/lib/libapp.so . && echo built >>{tmp_path}/builds
  artifacts: libapp.so
  benchmark:
    command: '{built}/run small; echo "size: $(wc -c <libapp.so) us"'
""")
    done = prune.run("run", "matrix.yaml", "--out", "report", MATRIX_CACHE=f"{tmp_path}/store")
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "builds").read_text() == "built\n"
    cells = json.loads((tmp_path / "report/results.json").read_text())["cells"]
    whole, pruned, packed = sizes = [cell["size"]["shipped_bytes"] for cell in cells]
    assert whole > pruned > packed
    cases = [cell["timings"][0]["cases"][0] for cell in cells]
    assert [case["median_us"] for case in cases] == sizes
    assert [kernel["name"] for kernel in cases[1]["kernels"]] == ["small_batch", "fallback"]


def test_the_search_of_a_project_rejects_what_is_slower(prune: Pruning, built: Path, tmp_path: Path) -> None:
    (tmp_path / "source").mkdir()
    (tmp_path / "matrix.yaml").write_text(f"""
backend: host
axes: {{kind: [only]}}
project:
  source: source
  build: cp {built}/app/lib/libapp.so .
  artifacts: libapp.so
  benchmark:
    command: 'grep -q .nv.info.fallback libapp.so && echo "work: 100 us" || echo "work: 150 us"'
""")
    done = prune.run("search", "matrix.yaml", "--json", "--out", "out", MATRIX_CACHE=f"{tmp_path}/store")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert [each["standing"] for each in result["candidates"]] == ["meets", "meets", "too-slow"]
    assert result["recommendation"] == "kind-only-pruned"
    assert (tmp_path / "out/report.html").exists()
