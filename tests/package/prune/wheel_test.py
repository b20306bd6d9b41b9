"""Wheels that are ready to publish: `prune` and `split`, judged by pip and uv. nvcc makes the code."""

import json
import os
import shlex
import struct
import subprocess
import sys
import zipfile
from pathlib import Path
from typing import Any

import pytest

MATRIX = os.environ["MATRIX"]
NVCC = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda")) / "bin/nvcc"
DATA = Path(__file__).parents[2] / "data"
NAME = "my_app-1.0-py3-none-any.whl"
INFO = "my_app-1.0.dist-info/"
DATE = (2021, 3, 4, 5, 6, 8)
SOURCE = """
template <int N> __global__ void work(double* x) { x[N] = pow(x[0], x[N + 1]) + tgamma(x[2]) * N; }
template <int N> void launch() { work<N><<<1, 1>>>(0); if constexpr (N > 0) launch<N - 1>(); }
extern "C" int answer(int run) { if (run) launch<12>(); return 42; }
"""
METADATA = (
    "Metadata-Version: 2.1\nName: My.App\nVersion: 1.0\nRequires-Python: >=3\nProvides-Extra: all\n"
    'Requires-Dist: my-app[one]; extra == "all"\n\nName: in the description\n'
)


class Unseekable:
    """Makes zipfile write data descriptors, which PyPI refuses."""

    def __init__(self, file: Any) -> None:
        self.write, self.flush = file.write, file.flush


def write_wheel(path: Path, files: dict[str, bytes]) -> Path:
    info = {"METADATA": METADATA, "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: false\n", "RECORD": ""}
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file, zipfile.ZipFile(Unseekable(file), "w") as wheel:
        for name, content in (files | {INFO + name: text.encode() for name, text in info.items()}).items():
            member = zipfile.ZipInfo(name, DATE)
            member.external_attr = (0o40755 if name.endswith("/") else 0o100750) << 16
            wheel.writestr(member, content, zipfile.ZIP_DEFLATED if content else zipfile.ZIP_STORED)
    return path


@pytest.fixture(scope="module")
def wheel(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("wheel")
    (folder / "app.cu").write_text(SOURCE)
    targets = [f"-gencode=arch=compute_{sm},code=sm_{sm}" for sm in (75, 80, 86, 90, 120)]
    flags = ["-shared", "-Xcompiler=-fPIC,-g", "-std=c++17", "-rdc=true", "-no-compress", "-t2"]
    ptx = "-gencode=arch=compute_120,code=compute_120"
    subprocess.run([NVCC, *flags, *targets, ptx, "app.cu", "-o", "libapp.so"], cwd=folder, check=True)
    module = b"import ctypes\nanswer = ctypes.CDLL(__file__.replace('__init__.py', 'libapp.so')).answer\n"
    files = {"app/": b"", "app/__init__.py": module, "app/empty.py": b"", "my_app-1.0.data/data/n.txt": b"n"}
    return write_wheel(folder / NAME, files | {"app/libapp.so": (folder / "libapp.so").read_bytes()})


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path: Path, monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.chdir(tmp_path)


def matrix(*words: object, status: int = 0) -> Any:
    done = subprocess.run([MATRIX, *map(str, words), "--json"], capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if status < 2 else done.stderr


def check_framing(path: Path) -> None:
    """What PyPI asks of a zip file: members that follow each other, with their true sizes before them."""
    data, at = path.read_bytes(), 0
    with zipfile.ZipFile(path) as wheel:
        assert wheel.testzip() is None
        for member in wheel.infolist():
            flags, packed, size, name, extra = struct.unpack_from("<H10xIIHH", data, at + 6)
            assert (at, flags & 8, packed, size) == (
                member.header_offset,
                0,
                member.compress_size,
                member.file_size,
            )
            at += 30 + name + extra + packed
        record = wheel.read("-".join(path.name.split("-")[:2]) + ".dist-info/RECORD").decode()
        files = {name for name in wheel.namelist() if not name.endswith("/")}
        assert {line.split(",")[0] for line in record.splitlines()} == files


def install(command: list[str], **variables: str) -> Path:
    """Returns the .dist-info folder, once the library has loaded."""
    site = Path(f"site-{len(list(Path().glob('site-*')))}")
    own = {name: value for name, value in os.environ.items() if not name.startswith(("PIP_", "UV_"))}
    quiet = {
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_INDEX_URL": Path.cwd().as_uri(),
        "UV_NO_CONFIG": "1",
        "UV_OFFLINE": "1",
    }
    program = [sys.executable, "-m"] if command[0] == "pip" else []
    words = [*program, *command, "--no-cache" + "-dir" * (command[0] == "pip"), "--target", str(site)]
    subprocess.run(words, env=own | quiet | variables, check=True)
    subprocess.run([sys.executable, "-c", "import app; assert app.answer(0) == 42"], cwd=site, check=True)
    return next(site.glob("*.dist-info"))


def test_with_no_flag_nothing_is_lost_and_other_members_stay_as_they_were(wheel: Path) -> None:
    report = matrix("prune", wheel, "--out", "out/")
    out = Path("out", NAME)
    assert report["bytes_after"] < 0.8 * report["bytes_before"]
    assert report["lost_gpus"] == report["raised_drivers"] == []
    assert matrix("diff", wheel, out)["passed"]
    check_framing(out)
    new = zipfile.ZipFile(out)
    for old in zipfile.ZipFile(wheel).infolist():
        now = new.getinfo(old.filename)
        assert (now.date_time, now.external_attr) == (DATE, old.external_attr)
        if not old.filename.endswith((".so", "RECORD")):
            assert (now.CRC, now.compress_size) == (old.CRC, old.compress_size)
    install(["pip", "install", str(out)])
    install(["uv", "pip", "install", str(out)])


def test_the_metadata_records_the_gpus_and_a_stored_record_opens(wheel: Path) -> None:
    report = matrix("prune", wheel, "--gpu", "H100", "--out", "out/")
    assert matrix("inspect", f"out/{NAME}")["recorded_gpus"]["my_app 1.0"]["serves"] == report["serves"]
    assert [each["gpu"] for each in report["serves"]] == ["sm_90"]
    stored = (DATA / "gpus-1.json").read_bytes()
    shown = matrix("inspect", write_wheel(Path("old", NAME), {INFO + "gpus.json": stored}))
    assert shown["recorded_gpus"] == {"my_app 1.0": json.loads(stored)}


def test_diff_fails_when_the_ptx_for_future_gpus_is_gone(wheel: Path) -> None:
    assert "future" in matrix("prune", wheel, "--drop", "ptx", "--out", "out/")["lost_gpus"]
    found = matrix("diff", wheel, f"out/{NAME}", status=1)["new_findings"]
    assert [(each["kind"], each["subject"]) for each in found] == [("gpu-dropped", "future")]


def test_an_output_for_other_gpus_is_replaced_only_on_request(wheel: Path) -> None:
    matrix("prune", wheel, "--gpu", "A100", "--out", "out/")
    first = Path("out", NAME).read_bytes()
    assert "has code that the new one lacks (sm_80)" in matrix(
        "prune", wheel, "--gpu", "H100", "--out", "out/", status=2
    )
    assert [file.read_bytes() for file in Path("out").iterdir()] == [first]
    matrix("prune", wheel, "--gpu", "A100", "--strip", "--out", "out/")
    matrix("prune", wheel, "--gpu", "H100", "--overwrite", "--out", "out/")


def test_each_saving_is_what_its_flags_give(wheel: Path) -> None:
    cuts = matrix("inspect", wheel, "--savings")["savings"]["cuts"]
    assert {cut["cut"] for cut in cuts} == {
        "unused",
        "architecture",
        "ptx",
        "compression",
        "debug",
        "symbols",
    }
    for cut in cuts:
        report = matrix("prune", wheel, "--dry-run", *cut["flags"])
        assert cut["upload_bytes"] == pytest.approx(
            report["bytes_before"] - report["bytes_after"], rel=0.03
        ), cut


def test_a_budget_takes_the_cheapest_cuts_and_never_a_gpu(wheel: Path) -> None:
    stripped = matrix("prune", wheel, "--strip", "--dry-run")["bytes_after"]
    remedy = matrix("inspect", wheel, "--size-budget", f"{stripped}B")["findings"][0]["remedy"]
    report = matrix(*shlex.split(remedy.split("`")[1])[1:])
    assert (report["flags"], report["lost_gpus"], report["bytes_after"]) == (["--strip"], [], stripped)

    report = matrix("prune", wheel, "--size-budget", f"{stripped - 60_000}B", "--out", "out/", status=1)
    assert not Path("out").exists()
    assert {choice["command"].split()[1] for choice in report["choices"]} == {"split", "prune"}
    for choice in report["choices"]:
        matrix(*shlex.split(choice["command"])[1:], "--overwrite")


def test_a_wheel_of_zeros_does_not_look_like_a_zip_bomb() -> None:
    matrix("prune", write_wheel(Path("in", NAME), {"app/zeros": bytes(70 << 20)}), "--out", "out/")
    assert 70 << 20 < 50 * Path("out", NAME).stat().st_size
    check_framing(Path("out", NAME))


def test_pip_takes_the_local_version_of_the_index_that_is_named(wheel: Path) -> None:
    wheels = matrix("split", wheel, "--out", "out")["wheels"]
    assert [each["label"] for each in wheels] == ["sm75", "sm80", "sm90", "sm120"]
    assert wheels[1]["gpus"] == ["sm_80", "sm_86", "sm_89"] and wheels[-1]["gpus"][-1] == "future"
    for each in wheels:
        file = Path("out", each["file"])
        check_framing(file)
        assert file.stat().st_size == each["bytes"]
        gpus = ",".join(each["gpus"]).replace("future", "sm_200")
        assert matrix("diff", wheel, file, "--gpu", gpus)["passed"]
    info = install(shlex.split(wheels[2]["install"]))
    assert info.name == "my_app-1.0+sm90.dist-info"
    assert (info.parent / "n.txt").exists()


def test_a_split_by_name_mends_the_metadata(wheel: Path) -> None:
    (only,) = matrix("split", wheel, "--as", "name", "--gpu", "H100", "--out", "out")["wheels"]
    check_framing(Path("out", only["file"]))
    info = install([*shlex.split(only["install"]), "--index-url", Path("out").resolve().as_uri()])
    renamed = METADATA.replace("Name: My.App", "Name: My.App-sm90").replace("my-app[", "My.App-sm90[")
    assert (info / "METADATA").read_text() == renamed


@pytest.mark.parametrize(
    ("gpu", "label"), [("7.5", "sm75"), ("8.9", "sm80"), ("9.0", "sm90"), ("13.0", "sm120")]
)
def test_uv_takes_the_variant_for_the_gpu(wheel: Path, gpu: str, label: str) -> None:
    command = shlex.split(matrix("split", wheel, "--as", "variant", "--out", "out")["wheels"][0]["install"])
    forced = {
        "NV_VARIANT_PROVIDER_FORCE_SM_ARCH": gpu,
        "NV_VARIANT_PROVIDER_FORCE_CUDA_DRIVER_VERSION": "15.0",
    }
    assert list(json.loads((install(command, **forced) / "variant.json").read_text())["variants"]) == [label]


def test_a_split_within_a_budget_writes_the_fewest_wheels_or_none(wheel: Path) -> None:
    sizes = [each["bytes"] for each in matrix("split", wheel, "--out", "each")["wheels"]]
    whole = matrix("prune", wheel, "--dry-run")["bytes_after"]
    assert len(matrix("split", wheel, "--size-budget", f"{whole + 5000}B", "--out", "one")["wheels"]) == 1
    two = matrix("split", wheel, "--size-budget", f"{whole - 5000}B", "--out", "two")["wheels"]
    assert len(two) == 2 and all(each["bytes"] < whole - 5000 for each in two)
    matrix("split", wheel, "--size-budget", f"{min(sizes) // 2}B", "--out", "none", status=1)
    assert not Path("none").exists()
