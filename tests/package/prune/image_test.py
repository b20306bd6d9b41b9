"""Container images. skopeo, umoci, Docker and Podman are the judges."""

import gzip
import hashlib
import json
import os
import random
import re
import resource
import shutil
import signal
import stat
import subprocess
import tarfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from layouts import SETTINGS, WORK, Entry, entry, noise, packages_of, tar_of, write_layout
from small_stack import MATRIX, PRINTED, SITE, STUBS, assert_true_records, prune, run, treated

ROOT = Path(__file__).parents[3]
LIBRARY = f"opt/env/{SITE}/app/libapp.so"


def require(*programs: str) -> None:
    for name in programs:
        if not shutil.which(name):
            pytest.skip(f"needs {name}")


def unpack(layout: Path) -> dict[str, Any]:
    """What umoci makes of each path: its attributes, its content, and the first name of its file."""
    require("umoci")
    root = layout.with_suffix(".unpacked") / "rootfs"
    if not root.exists():
        rootless = ["--rootless"] * (os.getuid() != 0)
        done = run("umoci", "unpack", *rootless, "--image", f"{layout}:v1", root.parent)
        assert done.returncode == 0, done.stderr
    files, first_names = {}, {}
    for path in sorted(root.rglob("*")):
        name, status = str(path.relative_to(root)), path.lstat()
        files[name] = {"owner": (status.st_uid, status.st_gid), "mode": status.st_mode}
        if path.is_symlink():
            files[name]["target"] = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            files[name] |= {"content": path.read_bytes(), "date": status.st_mtime_ns}
            files[name]["file"] = first_names.setdefault(status.st_ino, name)
            files[name]["xattrs"] = {key: os.getxattr(path, key) for key in os.listxattr(path)}
    return files


@pytest.fixture(scope="module")
def layers(stack: Path) -> list[list[Entry]]:
    site = stack / "env" / SITE
    needed = set(map(Path, re.findall(r"/\S+", run("ldd", site / "nvidia/libcupti.so").stdout)))
    # The tracer is built for an older glibc, which had these apart.
    libc = next(file for file in needed if "libc.so" in file.name)
    needed |= {libc.with_name(name) for name in ["libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"]}
    system = [entry(os.path.normpath(file)[1:], file.read_bytes()) for file in sorted(needed)]
    own = packages_of(stack / "env")
    header = next(header for header, _ in own if header.name == LIBRARY)
    header.uid, header.gid, header.mode, header.mtime = 3_000_000, 77, 0o4755, 1234.5
    header.pax_headers = {"SCHILY.xattr.user.note": "kept"}
    own += [
        entry(f"opt/{'long' * 40}/café.so", type=tarfile.LNKTYPE, linkname=LIBRARY),
        entry("opt/link", type=tarfile.SYMTYPE, linkname="/" + LIBRARY),
        entry("opt/private", type=tarfile.DIRTYPE, mode=0o700, uid=9),
        entry("opt/pipe", type=tarfile.FIFOTYPE),
        entry("opt/same-pipe", type=tarfile.LNKTYPE, linkname="opt/pipe"),
        entry("opt/never-read.txt", b"an ordinary file"),
    ]
    cache = [entry("cache/big", noise(900_000)), entry("cache/linked", noise(9))]
    cache.append(entry("survivor", type=tarfile.LNKTYPE, linkname="cache/linked"))
    return [[*system, entry("etc/motd", b"old")], own, cache, [entry(".wh.cache"), entry("etc/motd", b"new")]]


@pytest.fixture(scope="module")
def layout(stack: Path, layers: list[list[Entry]]) -> Path:
    return write_layout(stack / "layout", layers)


@pytest.fixture(scope="module")
def saved(layout: Path) -> Path:
    require("skopeo")
    file = layout.with_name("saved.tar")
    run(
        "skopeo", "--insecure-policy", "copy", f"oci:{layout}:v1", f"docker-archive:{file}:app:v1", check=True
    )
    return file


@pytest.fixture(scope="module", params=["docker", "podman"])
def engine(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """A program that runs a private engine, and takes its option for the GPU without having one."""
    require(request.param, "dockerd" if request.param == "docker" else "newuidmap")
    if os.getuid() != 0:
        pytest.skip("a private engine needs root")
    # The path of a socket must be short.
    folder = Path(run("mktemp", "-d").stdout.strip())
    if request.param == "docker":
        host = run(ROOT / "scripts/private-docker", "start", folder, check=True).stdout.strip()
        start = f"env DOCKER_HOST={host} docker"
    else:
        start = f"{ROOT}/scripts/private-podman {folder} root podman"
    program = tmp_path_factory.mktemp("engine") / request.param
    program.write_text(f"""#!/bin/sh
for word; do
  case $word in --gpus=all | --device=nvidia.com/gpu=all) word=--network=none; esac
  shift; set -- "$@" "$word"
done
exec {start} "$@"
""")
    program.chmod(0o755)
    yield program
    if request.param == "docker":
        run(ROOT / "scripts/private-docker", "stop", folder)
    shutil.rmtree(folder, ignore_errors=True)


def test_an_image_keeps_all_but_what_is_cut(layout: Path, record: Path, tmp_path: Path) -> None:
    require("skopeo")
    out = tmp_path / "out"
    report = prune(layout, "--gpu", "H100", "--from-record", record, "--out", out)
    assert treated(report, "stubbed") == STUBS
    assert [each["digest_before"] == each["digest_after"] for each in report["layers"]] == [
        True,
        False,
        False,
        True,
    ]
    assert report["layers"][2]["download_after"] < 1000
    assert report["bytes_after"] == sum(file.stat().st_size for file in out.rglob("*") if file.is_file())
    run("skopeo", "--insecure-policy", "copy", f"oci:{out}:v1", f"dir:{tmp_path}/copy", check=True)
    assert json.loads(run("skopeo", "inspect", "--config", f"oci:{out}:v1").stdout)["config"] == SETTINGS
    before, after = unpack(layout), unpack(out)
    assert list(before) == list(after) and after["survivor"]["content"] == noise(9)
    differs = {
        (Path(name).name, key)
        for name, file in before.items()
        for key in file
        if file[key] != after[name][key]
    }
    assert differs == {("libplain.so", "file")} | {
        (name, "content") for name in [*STUBS, "libapp.so", "café.so", "RECORD"]
    }
    site = out.with_suffix(".unpacked") / "rootfs/opt/env" / SITE
    (site.parents[2] / "bin").symlink_to(record.parent / "env/bin")
    assert_true_records(site)


def test_the_same_input_gives_the_same_image(layout: Path, tmp_path: Path) -> None:
    first = prune(layout, "--gpu", "H100", "--out", tmp_path / "first")
    assert prune(layout, "--gpu", "H100", "--dry-run")["layers"] == first["layers"]
    run("taskset", "1", MATRIX, "prune", layout, "--gpu", "H100", "--out", tmp_path / "one-core", check=True)
    prune(tmp_path / "first", "--gpu", "H100", "--out", tmp_path / "twice")
    assert len({(tmp_path / name / "index.json").read_text() for name in ["first", "one-core", "twice"]}) == 1


@pytest.mark.parametrize("seed", range(12))
def test_any_layers_unpack_as_before(tmp_path: Path, seed: int) -> None:
    draw = random.Random(seed)
    elf = Path(shutil.which("true")).read_bytes()
    layers: list[list[Entry]] = []
    for _ in range(4):
        layer: list[Entry] = []
        for top in draw.sample("abcd", 3):
            kind = draw.choice(["file", "folder", "folder", "opaque", "whiteout"])
            if kind in ["file", "whiteout"]:
                layer.append(
                    entry(top, noise(draw.randrange(9000))) if kind == "file" else entry(f".wh.{top}")
                )
                continue
            layer += [entry(top, type=tarfile.DIRTYPE), *[entry(f"{top}/.wh..wh..opq")] * (kind == "opaque")]
            for name in draw.sample("xyz", 2):
                files = [header.name for header, content in layer if content]
                if files and draw.random() < 0.4:
                    layer.append(entry(f"{top}/{name}", type=tarfile.LNKTYPE, linkname=draw.choice(files)))
                else:
                    content = draw.choice([elf, noise(draw.randrange(9000))])
                    layer.append(entry(f"{top}/{name}", content, uid=draw.choice([0, 0, 5])))
        layers.append(layer)
    before = unpack(write_layout(tmp_path / "in", layers))
    files = [name for name, file in before.items() if "content" in file]
    gone = draw.choice([name for name in files if "/" in name] or files)
    prune(tmp_path / "in", "--leave-out", gone, "--out", tmp_path / "out")
    after = unpack(tmp_path / "out")
    assert {name: file | {"file": ""} for name, file in after.items()} == {
        name: file | {"file": ""} for name, file in before.items() if name != gone
    }


def test_layers_that_come_out_the_same_are_stored_once(tmp_path: Path) -> None:
    require("skopeo")
    write_layout(tmp_path / "in", [[entry("file", noise(size))] for size in [9000, 9001, 9002]])
    copy = ["skopeo", "--insecure-policy", "copy"]
    run(*copy, f"oci:{tmp_path}/in:v1", f"docker-archive:{tmp_path}/in.tar", check=True)
    for source, out in [("in", "oci:{}/out:v1"), ("in.tar", "docker-archive:{}/out.tar")]:
        report = prune(tmp_path / source, "--out", tmp_path / source.replace("in", "out"))
        assert len({layer["digest_after"] for layer in report["layers"]}) == 2
        run(*copy, out.format(tmp_path), f"dir:{tmp_path}/copy-{source}", check=True)
    with tarfile.open(tmp_path / "out.tar") as tar:
        assert len(tar.getnames()) == len(set(tar.getnames()))


def test_a_newer_dockers_file_keeps_both_manifests_and_loses_its_attestation(
    layout: Path, tmp_path: Path
) -> None:
    require("skopeo")
    folder = Path(shutil.copytree(layout, tmp_path / "in"))
    [named] = json.loads((folder / "index.json").read_text())["manifests"]

    def path_of(descriptor: dict[str, Any]) -> str:
        return "blobs/" + descriptor["digest"].replace(":", "/")

    manifest = json.loads((folder / path_of(named)).read_text())
    attestation = {"digest": "sha256:" + "0" * 64, "platform": {"os": "unknown"}}
    inner = json.dumps({"schemaVersion": 2, "manifests": [named, attestation]}).encode()
    outer = named | {"mediaType": "application/vnd.oci.image.index.v1+json", "size": len(inner)}
    outer["digest"] = "sha256:" + hashlib.sha256(inner).hexdigest()
    (folder / path_of(outer)).write_bytes(inner)
    (folder / "index.json").write_text(json.dumps({"schemaVersion": 2, "manifests": [outer]}))
    names = {"Config": path_of(manifest["config"]), "Layers": list(map(path_of, manifest["layers"]))}
    (folder / "manifest.json").write_text(json.dumps([names | {"RepoTags": ["app:v1"]}]))
    run("tar", "-C", folder, "-cf", tmp_path / "in.tar", ".", check=True)
    report = prune(tmp_path / "in.tar", "--gpu", "90", "--out", tmp_path / "out.tar")
    assert "manifests-left-out" in [finding["kind"] for finding in report["findings"]]
    for source in [f"oci-archive:{tmp_path}/out.tar:v1", f"docker-archive:{tmp_path}/out.tar:app:v1"]:
        run("skopeo", "--insecure-policy", "copy", source, f"dir:{tmp_path}/copy", check=True)
    found = json.loads(run("skopeo", "inspect", f"oci-archive:{tmp_path}/out.tar:v1").stdout)
    assert found["Layers"] == [layer["digest_after"] for layer in report["layers"]]


def test_a_debian_package_is_no_static_library(tmp_path: Path) -> None:
    archives = [entry("libown.a", b"!<arch>\n" + noise(5000)), entry("own.deb", b"!<arch>\n" + noise(9000))]
    [leftover] = prune(write_layout(tmp_path / "in", [archives]), "--dry-run")["leftovers"]
    assert 5000 < leftover["archive_bytes"] < 5100


def test_dpkg_still_verifies_its_files(layers: list[list[Entry]], tmp_path: Path) -> None:
    require("md5sum")
    content = next(content for header, content in layers[1] if header.name == LIBRARY)
    sums = f"{hashlib.md5(content).hexdigest()}  lib/libapp.so\n".encode()
    system = [entry("usr/lib/libapp.so", content), entry("lib", type=tarfile.SYMTYPE, linkname="usr/lib")]
    image = write_layout(tmp_path / "in", [[*system, entry("var/lib/dpkg/info/app.md5sums", sums)]])
    prune(image, "--gpu", "90", "--out", tmp_path / "out")
    assert unpack(tmp_path / "out")["usr/lib/libapp.so"]["content"] != content
    checked = run("md5sum", "--check", "var/lib/dpkg/info/app.md5sums", cwd=tmp_path / "out.unpacked/rootfs")
    assert checked.stdout == "lib/libapp.so: OK\n"


def test_nvidias_base_stays_whole(layers: list[list[Entry]], record: Path, tmp_path: Path) -> None:
    own = layers[1]
    toolkit = [
        entry(f"usr/local/cuda/lib/{Path(h.name).name}", content)
        for h, content in own
        if "libcufft" in h.name
    ]
    toolkit.append(
        entry("usr/lib/libown.so", next(content for header, content in own if header.name == LIBRARY))
    )
    stacked = [[entry("NGC-DL-CONTAINER-LICENSE", b"terms"), *layers[2]], toolkit, own, layers[3]]
    steps = [
        "COPY NGC-DL-CONTAINER-LICENSE /",
        "RUN apt-get install ${NV_LIBCUBLAS_PACKAGE}",
        "RUN pip",
        "RUN rm",
    ]
    for name, history in {"told": steps, "untold": None}.items():
        flags = [
            write_layout(tmp_path / name, stacked, history),
            "--gpu",
            "90",
            "--from-record",
            record,
            "-n",
        ]
        report = prune(*flags)
        assert [each["in_base"] for each in report["layers"]] == [True, True, False, False]
        assert all(each["digest_before"] == each["digest_after"] for each in report["layers"][:2])
        advice = next(finding for finding in report["findings"] if finding["kind"] == "smaller-base")
        assert advice["files"] == ["usr/local/cuda/lib/libcufft.so.12"] and 30_000 < advice["bytes"] < 35_000
    report = prune(*flags, "--base-layers", "0")
    assert "libown.so" in treated(report, "pruned")
    assert "licence-restriction" in [finding["kind"] for finding in report["findings"]]
    savings = json.loads(run(MATRIX, "inspect", flags[0], "--savings", "--gpu", "90", "--json").stdout)[
        "savings"
    ]
    assert [each["package"] for each in savings["by_package"] if each["cut_bytes"]] == ["app 1.0"]


def test_zstd_layers_pass_skopeo(layout: Path, tmp_path: Path) -> None:
    require("skopeo")
    packed = prune(layout, "--gpu", "90", "--layers", "zstd", "--out", tmp_path / "zstd")
    manifest = json.loads(run("skopeo", "inspect", "--raw", f"oci:{tmp_path}/zstd:v1").stdout)
    assert [layer["mediaType"].split("+")[1] for layer in manifest["layers"]] == [
        "gzip",
        "zstd",
        "zstd",
        "gzip",
    ]
    again = ["--dest-decompress", f"oci:{tmp_path}/zstd:v1", f"dir:{tmp_path}/plain"]
    run("skopeo", "--insecure-policy", "copy", *again, check=True)
    for diff_id in json.loads(run("skopeo", "inspect", "--config", again[1]).stdout)["rootfs"]["diff_ids"]:
        assert (tmp_path / "plain" / diff_id.removeprefix("sha256:")).exists()
    assert prune(tmp_path / "zstd", "--gpu", "90", "-n")["bytes_after"] == packed["bytes_after"]


def test_an_engine_runs_the_pruned_image(engine: Path, saved: Path, record: Path, tmp_path: Path) -> None:
    (tmp_path / "app.tar.gz").write_bytes(gzip.compress(saved.read_bytes(), 1))
    prune(tmp_path / "app.tar.gz", "--gpu", "H100", "--from-record", record, "--out", f"{tmp_path}/out/")
    run(engine, "load", "--input", tmp_path / "out/app.tar", check=True)
    assert run(engine, "run", "--rm", "--network=none", "app:v1").stdout == PRINTED
    assert "needs cufftPlan" in run(engine, "run", "--rm", "--network=none", "app:v1", WORK, "fft").stderr
    assert prune("app:v1", "--gpu", "H100", "-n", MATRIX_ENGINE=str(engine))["layers"]
    run(engine, "rmi", "app:v1", check=True)


def test_a_workload_is_traced_and_proved_in_containers(
    engine: Path, stack: Path, layout: Path, tmp_path: Path
) -> None:
    setup = {"gpu": stack, "MATRIX_ENGINE": str(engine)}
    report = prune(layout, "--gpu", "H100", "--workload", "--out", tmp_path / "out", "--", WORK, **setup)
    assert treated(report, "stubbed") == STUBS
    assert [check["outcome"] for check in report["proof"]["checks"]] == ["within"] * 5
    proof = prune(layout, "--verify", tmp_path / "out", "--", WORK, "fft", status=1, **setup)["proof"]
    assert proof["outcome"] == "over" and "needs cufftPlan" in json.dumps(proof)
    assert not run(engine, "images", "--all", "--quiet").stdout + run(engine, "ps", "--all", "--quiet").stdout


def test_a_run_that_cannot_be_watched_records_nothing(
    engine: Path, stack: Path, layers: list[list[Entry]], tmp_path: Path
) -> None:
    # The auditor's own C library looks for the loader by name.
    system = [each for each in layers[0] if not each[0].name.endswith("gnu/ld-linux-x86-64.so.2")]
    flags = [write_layout(tmp_path / "in", [system, layers[1]]), "--record", tmp_path / "r.json", "--", WORK]
    assert "was not seen to call" in prune(*flags, status=3, gpu=stack, MATRIX_ENGINE=str(engine))
    assert not (tmp_path / "r.json").exists()


@pytest.mark.parametrize("damage", ["flipped", "short", "missing", "other content"])
def test_a_damaged_layer_leaves_nothing(layout: Path, saved: Path, tmp_path: Path, damage: str) -> None:
    if damage == "other content":
        source = tmp_path / "in.tar"
        source.write_bytes(saved.read_bytes().replace(b"an ordinary file", b"An ordinary file"))
        name = "is damaged"
    else:
        source = Path(shutil.copytree(layout, tmp_path / "in"))
        blob = max((source / "blobs/sha256").iterdir(), key=lambda file: file.stat().st_size)
        name, content = blob.name, blob.read_bytes()
        # Byte 4 is in gzip's date, which nothing but the digest covers.
        blob.write_bytes(content[:4] + b"x" + content[5:] if damage == "flipped" else content[:-999])
        if damage == "missing":
            blob.unlink()
    assert name in prune(source, "--gpu", "90", "--out", tmp_path / "new/out", status=2)
    assert list(tmp_path.iterdir()) == [source]


def test_a_full_disk_leaves_nothing(saved: Path, tmp_path: Path) -> None:
    def limit() -> None:
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (500_000, 500_000))

    done = run(MATRIX, "prune", saved, "--gpu", "90", "--out", tmp_path / "out.tar", preexec_fn=limit)
    assert done.returncode == 3 and "cannot write" in done.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize("ending", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_leaves_nothing(layout: Path, tmp_path: Path, ending: int) -> None:
    # An engine that never answers holds it, with the layers unpacked.
    (tmp_path / "engine").write_text(f"#!/bin/sh\ntouch {tmp_path}/asked; exec sleep 5\n")
    (tmp_path / "engine").chmod(0o755)
    (tmp_path / "place").mkdir()
    command = [MATRIX, "prune", layout, "--out", tmp_path / "place/out", "--", "true"]
    variables = os.environ | {"MATRIX_ENGINE": str(tmp_path / "engine")}
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, start_new_session=True) as process:
        while not (tmp_path / "asked").exists():
            assert process.poll() is None
            time.sleep(0.01)
        assert any((tmp_path / "place").iterdir())
        os.killpg(process.pid, ending)
        process.communicate()
    assert not any((tmp_path / "place").iterdir())


def test_what_is_no_image_is_refused(stack: Path, layout: Path, saved: Path, tmp_path: Path) -> None:
    (tmp_path / "plain.tar").write_bytes(tar_of([entry("file", b"text")]))
    for words, said in [
        ([tmp_path / "plain.tar", "-n"], "neither an OCI layout"),
        ([stack / "env", "--layers", "zstd", "-n"], "are for images"),
        ([layout, "--base-layers", "9", "-n"], "the image has only 4"),
        ([saved, "--out", tmp_path / "out.tar.gz"], "must end in .tar"),
    ]:
        assert said in prune(*words, status=2)
