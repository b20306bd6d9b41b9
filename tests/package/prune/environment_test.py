"""Stubs, workload records and environments. glibc, the linker and pip are the judges."""

import hashlib
import json
import re
import shutil
import sys
import zipfile
from pathlib import Path

import pytest
from small_stack import MATRIX, PRINTED, SITE, STUBS, assert_true_records, prune, run, treated

WORK = f"{SITE}/app/work"
SAMPLE = Path(__file__).parents[2] / "data/workload-1.json"


@pytest.fixture(scope="module")
def small(stack: Path, record: Path) -> Path:
    prune(stack / "env", "--gpu", "H100", "--from-record", record, "--out", stack / "small")
    return stack / "small"


def test_only_what_is_not_used_in_any_way_becomes_a_stub(stack: Path, tmp_path: Path) -> None:
    flags = ["--gpu", "H100", "--workload", "--out", tmp_path / "out"]
    report = prune(stack / "env", *flags, "--", stack / "env" / WORK, gpu=stack)
    assert report["proof"]["outcome"] == "within"
    assert treated(report, "stubbed") == STUBS
    assert list(treated(report, "pruned")) == ["libapp.so"]
    assert run(tmp_path / "out" / WORK).stdout == PRINTED
    for file in (stack / "env" / SITE / "nvidia").iterdir():
        copy = (tmp_path / "out" / SITE / "nvidia" / file.name).read_bytes()
        assert (
            (stack / "noise").read_bytes()[:16] not in copy
            if file.name in STUBS
            else copy == file.read_bytes()
        )
    kept = next(finding for finding in report["findings"] if finding["kind"] == "kept-library")
    assert kept["cause"] == "libapp.so uses its curandSeed"


@pytest.mark.parametrize(
    ("more", "said"),
    [
        (
            "fft",
            "libcufft.so.12 was left out of this copy because its workload never called it, "
            "but the program needs cufftPlan.",
        ),
        ("table", "but the program needs cufftTable."),
        ("rnn", "the program loads libcudnn_"),
    ],
)
def test_a_stub_stops_the_program_and_says_how_to_get_the_library_back(
    stack: Path, record: Path, small: Path, tmp_path: Path, more: str, said: str
) -> None:
    done = run(small / WORK, more)
    assert done.returncode == 127 and said in done.stderr
    # The library itself, or for cuDNN's parts their package.
    keep = re.findall(r"--keep ([^ ,]+)", done.stderr)[more == "rnn"]
    prune(stack / "env", "--from-record", record, "--keep", keep, "--out", tmp_path / "out")
    done = run(tmp_path / "out" / WORK, more)
    assert (done.returncode, done.stdout) == (0, run(stack / "env" / WORK, more).stdout)


def test_a_stub_has_the_versions_and_none_of_the_cpp_library(
    stack: Path, small: Path, tmp_path: Path
) -> None:
    stub = small / SITE / "nvidia/libcufft.so.12"
    listing = run("readelf", "--all", "--wide", stub)
    assert not listing.stderr
    assert all(
        name in listing.stdout for name in ["cufftPlan@V1", "cufftPlan@@V2", "soname: [libcufft.so.12]"]
    )
    assert "terminate" not in listing.stdout
    code = "int cufftPlan(); int main() { return cufftPlan(); }"
    run(
        "cc",
        "-xc",
        "-",
        "-xnone",
        stub,
        f"-Wl,-rpath,{stub.parent}",
        "-o",
        tmp_path / "new",
        input=code,
        check=True,
    )
    assert "needs cufftPlan" in run(tmp_path / "new").stderr
    assert "stubs for what was not used by" in run(MATRIX, "inspect", small).stdout


def test_an_aarch64_stub_loads_and_stops(tmp_path: Path) -> None:
    compiler = "aarch64-linux-gnu-gcc"
    if not shutil.which(compiler) or not shutil.which("qemu-aarch64"):
        pytest.skip(f"needs {compiler} and qemu-aarch64")
    folder = tmp_path / "in"
    folder.mkdir()
    # Enough names that the last lies pages away from its code.
    functions = "".join(f"int work{n}(void) {{ return 0; }}" for n in range(900)) + "char pad[99999] = {1};"
    run(compiler, "-shared", "-fPIC", "-xc", "-", "-o", folder / "libwork.so", input=functions, check=True)
    main = "int work899(void); int main(int n) { return n > 1 ? work899() : 5; }"
    flags = [f"-L{folder}", "-lwork", "-Wl,-z,now,-rpath,$ORIGIN"]
    run(compiler, "-xc", "-", "-o", folder / "main", *flags, input=main, check=True)
    for use, idle, said in [("loaded", 5, "needs work899.\n"), ("unopened", 127, "loads libwork.so")]:
        files = [
            {"name": file.name, "bytes": file.stat().st_size, "use": use if file.suffix else "called"}
            | {"sha256": hashlib.sha256(file.read_bytes()).hexdigest()}
            for file in folder.iterdir()
        ]
        (tmp_path / "r.json").write_text(json.dumps(json.loads(SAMPLE.read_text()) | {"files": files}))
        prune(folder, "--from-record", tmp_path / "r.json", "--out", tmp_path / use)
        start = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", tmp_path / use / "main"]
        assert run(*start).returncode == idle
        done = run(*start, "call")
        assert done.returncode == 127 and said in done.stderr


def test_several_commands_make_one_workload(stack: Path, record: Path, tmp_path: Path) -> None:
    both = shutil.copy(record, tmp_path / "both.json")
    for file in [both, tmp_path / "fft.json"]:
        prune(stack / "env", "--record", file, "--", stack / "env" / WORK, "fft", gpu=stack)
    assert len(json.loads(both.read_text())["commands"]) == 2
    for records in [[both], [tmp_path / "fft.json", "--from-record", record]]:
        report = prune(stack / "env", "--dry-run", "--from-record", *records)
        assert set(treated(report, "stubbed")) == {"libcudnn_ops.so.9", "libcudnn_adv.so.9"}


def test_keep_spares_a_package_and_what_a_library_needs(stack: Path, record: Path) -> None:
    flags = [stack / "env", "--dry-run", "--gpu", "H100", "--from-record", record]
    assert "libcufft.so.12" not in treated(prune(*flags, "--keep", "nvidia-cufft"), "stubbed")
    assert list(treated(prune(*flags, "--keep", "libcudnn_adv*"), "stubbed")) == ["libcufft.so.12"]
    assert not treated(prune(*flags, "--keep", "App"), "pruned")
    assert "'libnothing.so' fits no library" in prune(*flags, "--keep", "libnothing.so", status=2)


@pytest.mark.parametrize(
    ("name", "change", "said"),
    [
        ("nvidia/libcufft.so.12", "append", "has another"),
        ("nvidia/libcudnn_adv.so.9", "append", "has another"),
        ("app/libapp.so", "append", "has another"),
        ("nvidia/libcublas.so.13", "remove", "lacks"),
    ],
)
def test_a_record_of_other_files_is_refused(
    stack: Path, record: Path, tmp_path: Path, name: str, change: str, said: str
) -> None:
    file = Path(shutil.copytree(stack / "env", tmp_path / "env", symlinks=True)) / SITE / name
    file.unlink() if change == "remove" else file.write_bytes(file.read_bytes() + b"\0")
    error = prune(tmp_path / "env", "--from-record", record, "--out", tmp_path / "out", status=2)
    assert f"{said} {SITE}/{name}" in error
    assert [each.name for each in tmp_path.iterdir()] == ["env"]


def test_a_library_that_the_record_does_not_know_stays(stack: Path, record: Path, tmp_path: Path) -> None:
    folder = Path(shutil.copytree(stack / "env", tmp_path / "env", symlinks=True)) / SITE
    (folder / "nvidia/libcusolver.so.12").write_bytes((folder / "nvidia/libcufft.so.12").read_bytes() + b"\0")
    report = prune(tmp_path / "env", "--from-record", record, "--dry-run")
    assert treated(report, "stubbed") == STUBS
    assert "the record does not know it" in [finding["cause"] for finding in report["findings"]]


def test_nvrtc_keeps_its_builtins(stack: Path, record: Path, tmp_path: Path) -> None:
    folder = Path(shutil.copytree(stack / "env", tmp_path / "env", symlinks=True)) / SITE / "nvidia"
    for old, new in {
        "libcublas.so.13": "libnvrtc.so.13",
        "libcudnn_adv.so.9": "libnvrtc-builtins.so.13.0",
    }.items():
        (folder / old).rename(folder / new)
    report = prune(tmp_path / "env", "--from-record", record, "--dry-run")
    assert set(treated(report, "stubbed")) == {"libcufft.so.12", "libcudnn_ops.so.9"}


def test_the_first_format_of_a_record_opens(stack: Path) -> None:
    assert "recorded on other files" in prune(stack / "env", "--from-record", SAMPLE, "--dry-run", status=2)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("{", "bad.json"),
        ('{"format": 2, "commands": []}', "upgrade matrix"),
        ('{"format": 1, "commands": []}', "no command"),
        ('{"format": 1, "commands": [{"gpu": "sm_90", "cubins": ["z"]}]}', "'z' is not the hash"),
    ],
)
def test_a_damaged_record_is_refused_and_kept(stack: Path, tmp_path: Path, text: str, said: str) -> None:
    (tmp_path / "bad.json").write_text(text)
    assert said in prune(stack / "env", "--record", tmp_path / "bad.json", "--", "true", status=2)
    assert (tmp_path / "bad.json").read_text() == text


def test_a_run_without_a_gpu_records_nothing(stack: Path, tmp_path: Path) -> None:
    load = f"import ctypes; ctypes.CDLL('{stack}/env/{SITE}/app/libapp.so')"
    error = prune(stack / "env", "--record", tmp_path / "r.json", "--", sys.executable, "-c", load, status=3)
    assert "no process started CUDA" in error and not any(tmp_path.iterdir())


def test_pip_takes_the_copy_for_its_own(stack: Path, record: Path, tmp_path: Path) -> None:
    out = tmp_path / "out"
    report = prune(stack / "env", "--gpu", "90", "--from-record", record, "--leave-out", "work", "--out", out)
    assert_true_records(out / SITE)
    assert run(out / "bin/where").stdout == f"{out}\n"
    assert run("bash", "-c", f". {out}/bin/activate; echo $VIRTUAL_ENV").stdout == f"{out}\n"
    assert treated(report, "linked") == {"libplain.so": f"{SITE}/app/libcopy.so"}
    assert (out / SITE / "app/libplain.so").samefile(out / SITE / "app/libcopy.so")
    metadata = Path(SITE, "app-1.0.dist-info/METADATA")
    assert (out / metadata).stat().st_mtime_ns == (stack / "env" / metadata).stat().st_mtime_ns
    pip = [sys.executable, "-m", "pip", "--python", out / "bin/python"]
    assert run(*pip, "check").returncode == 0
    run(*pip, "uninstall", "--yes", "app", "nvidia-cufft", "nvidia-rest", check=True)
    assert not any((out / SITE).iterdir())
    assert_true_records(stack / "env" / SITE)


def test_the_prefix_is_where_the_copy_will_be_used(stack: Path, tmp_path: Path) -> None:
    prune(stack / "env", "--prefix", stack / "env", "--out", tmp_path / "a b")
    assert (tmp_path / "a b/bin/where").read_text() == (stack / "env/bin/where").read_text()
    assert "cannot hold the path" in prune(stack / "env", "--out", tmp_path / "c d", status=2)


def test_condas_records_stay_true(stack: Path, record: Path, tmp_path: Path) -> None:
    prefix = Path(shutil.copytree(stack / "env", tmp_path / "conda", symlinks=True))
    (prefix / "pyvenv.cfg").unlink()
    (prefix / "lib/app.pc").write_text(f"-I{prefix}/include {prefix}2 /other{prefix}\n")
    names = ["lib/app.pc", f"{SITE}/nvidia/libcufft.so.12", f"{SITE}/nvidia_cufft-1.0.dist-info/RECORD", WORK]
    paths = [{"_path": name, "sha256": "as packed", "prefix_placeholder": "/old"} for name in names]
    (prefix / "conda-meta").mkdir()
    (prefix / "conda-meta/fft-1-0.json").write_text(
        json.dumps({"files": names, "paths_data": {"paths": paths}})
    )
    out = tmp_path / "out"
    prune(prefix, "--from-record", record, "--leave-out", "work", "--out", out)
    assert (out / "lib/app.pc").read_text() == f"-I{out}/include {prefix}2 /other{prefix}\n"
    kept = json.loads((out / "conda-meta/fft-1-0.json").read_text())
    assert kept["files"] == [path["_path"] for path in kept["paths_data"]["paths"]] == names[:-1]
    for path in kept["paths_data"]["paths"]:
        content = (out / path["_path"]).read_bytes()
        assert (path["sha256_in_prefix"], path["size_in_bytes"]) == (
            hashlib.sha256(content).hexdigest(),
            len(content),
        )


def test_a_wheel_gets_stubs_too(stack: Path, record: Path, tmp_path: Path) -> None:
    site = stack / "env" / SITE
    with zipfile.ZipFile(tmp_path / "app-1.0-py3-none-any.whl", "w") as wheel:
        for file in [*site.glob("app*/*"), *site.glob("nvidia/*")]:
            wheel.write(file, file.relative_to(site))
    assert (
        treated(prune(wheel.filename, "--from-record", record, "--out", f"{tmp_path}/out/"), "stubbed")
        == STUBS
    )
    with zipfile.ZipFile(next((tmp_path / "out").iterdir())) as pruned:
        pruned.extractall(tmp_path / "site")
    assert_true_records(tmp_path / "site")
    (tmp_path / "site/app/work").chmod(0o755)
    assert run(tmp_path / "site/app/work").stdout == PRINTED
    assert "needs cufftPlan" in run(tmp_path / "site/app/work", "fft").stderr


def test_packages_are_ranked_by_what_could_go(stack: Path) -> None:
    leftovers = prune(stack / "env", "--gpu", "H100", "--dry-run")["leftovers"]
    savings = json.loads(
        run(MATRIX, "inspect", stack / "env", "--savings", "--gpu", "H100", "--json").stdout
    )["savings"]
    for ranking in [leftovers, savings["by_package"]]:
        sizes = {each["package"]: each["library_bytes"] for each in ranking if each["package"]}
        assert next(iter(sizes)) == "nvidia_rest 1.0"
        assert 30_000 < sizes["nvidia_cufft 1.0"] < 35_000
    cut = next(cut for cut in savings["cuts"] if cut["cut"] == "gpus")
    pruned = next(
        file for file in prune(stack / "env", *cut["flags"], "-n")["files"] if file["treatment"] == "pruned"
    )
    assert cut["bytes"] == pruned["bytes_before"] - pruned["bytes_after"] > 0
    assert cut["upload_bytes"] == sum(each["cut_bytes"] for each in savings["by_package"])
