"""Static links of the fixture cuDNN, as a user with a copy of NVIDIA's archive makes them."""

import functools
import http.server
import json
import os
import shutil
import subprocess
import sys
import threading
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest

MATRIX = Path(os.environ["MATRIX"])
FIXTURE = MATRIX.parents[1] / "fixture"
SOURCES = Path(__file__).resolve().parents[2] / "fixture"
LINKS = (
    "links: {plain: {cudnn: static}, whole: {cudnn: whole-archive}, least: {cudnn: minimal},"
    " lean: {cudnn: static, drop: nvrtc}}\n"
)

pytestmark = pytest.mark.skipif(
    not FIXTURE.exists(), reason="the fixture library needs nvcc and cuDNN's headers; set CUDA_HOME"
)


class User:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.store = folder / "the store"
        self.cudnn = folder / "cudnn"
        # The system's compiler, since conda's gives gold an option that it does not know.
        compiler = shutil.which("g++", path=os.defpath) or "g++"
        self.environment = {"MATRIX_CACHE": str(self.store), "no_proxy": "127.0.0.1", "CXX": compiler}

    def unpack(self, version: str) -> None:
        shutil.rmtree(self.cudnn, ignore_errors=True)
        shutil.copytree(FIXTURE / version, self.cudnn, symlinks=True)

    def add_archives_of(self, version: str) -> None:
        for archive in (FIXTURE / version / "lib").glob("*.a"):
            shutil.copy(archive, self.cudnn / "lib")

    def pad(self, size: int) -> None:
        """Adds a fatbin of that many zeros, marked as LTO code, to the member that every link takes."""
        padding = self.folder / "padding.hpp"
        header = f".long 0xBA55ED50; .short 1, 16; .quad {size + 64}"
        entry = f".short 8, 0x101; .long 64; .quad {size}; .skip 12; .long 80; .skip 32"
        section = f'.pushsection .nv_fatbin, \\"a\\"; .balign 8; {header}; {entry}; .skip {size}; .popsection'
        padding.write_text(f'asm("{section}");\n')
        member = self.folder / "handle.cpp.o"
        includes = ["-I", self.cudnn / "include", "-I", FIXTURE / "cuda/include", "-include", padding]
        command = ["g++", "-std=c++17", "-fPIC", *includes, "-c", SOURCES / "handle.cpp", "-o", member]
        subprocess.run(list(map(str, command)), check=True)
        subprocess.run(["ar", "r", self.cudnn / "lib/libcudnn_graph_static_v9.a", member], check=True)
        member.unlink()

    def call(self, text: str, *arguments: str) -> subprocess.CompletedProcess[str]:
        (self.folder / "m.yaml").write_text(text)
        return subprocess.run(
            [MATRIX, "run", "m.yaml", "--backend", "host", "--no-bench", "--json", "-o", "out", *arguments],
            cwd=self.folder,
            env=os.environ | self.environment,
            capture_output=True,
            text=True,
            check=False,
        )

    def run(self, axes: str, *arguments: str, cudnn: str = "9.10.1") -> list[Any]:
        sources = f"sources: {{cuda: {{path: '{FIXTURE}/cuda'}}, cudnn: {{path: cudnn}}}}\n"
        ran = self.call(f"axes: {{cuda: 11.8, cudnn: {cudnn}, {axes}}}\n{LINKS}{sources}", *arguments)
        assert ran.stdout, ran.stderr
        return list(json.loads(ran.stdout)["cells"])

    def payloads(self) -> list[Path]:
        return list(self.store.glob("payloads/*/libmatrix_payload.so"))


@pytest.fixture(scope="module")
def shared_user(tmp_path_factory: pytest.TempPathFactory) -> Iterator[User]:
    """One store serves all the tests, as compiling the payload takes most of their time."""
    folder = tmp_path_factory.mktemp("links")
    yield User(folder)
    shutil.rmtree(folder)


@pytest.fixture
def user(shared_user: User) -> User:
    shared_user.unpack("9.10.1")
    shutil.rmtree(shared_user.store / "payloads", ignore_errors=True)
    return shared_user


def test_a_cudnn_of_over_2_gib_links_and_loads_in_every_static_mode(user: User) -> None:
    user.pad(2_200_000_000)
    # Each link takes some 15 s, so the linkers share out the modes.
    for link, wanted in [("plain", "ld"), ("whole", "lld"), ("least", "gold"), ("plain", "mold")]:
        linker = wanted if shutil.which(f"ld.{wanted}") else "ld"
        (cell,) = user.run(f"link: {link}, linker: {linker}", "--keep-payloads")
        assert cell["status"] == "ok", cell["reason"]
        assert cell["size"]["files"][0]["bytes"] > 2**31
        assert cell["coverage"]["lost"] == (10 if link == "plain" else 0)
        (payload,) = user.payloads()
        load = f"import ctypes; ctypes.CDLL({str(payload)!r}).matrix_payload"
        environment = os.environ | {"LD_LIBRARY_PATH": str(FIXTURE / "cuda/lib")}
        subprocess.run([sys.executable, "-c", load], env=environment, check=True)
        # mold links it without a word even where the unwind tables cannot reach the code.
        assert distance(payload, ".eh_frame", ".text") < 2**30
        shutil.rmtree(payload.parent)


def distance(file: Path, first: str, second: str) -> int:
    listing = subprocess.check_output(["size", "-A", file], text=True)
    addresses = {row[0]: row[2] for row in map(str.split, listing.splitlines()) if len(row) == 3}
    return abs(int(addresses[first]) - int(addresses[second]))


@pytest.mark.parametrize("stale", ["8.0.5", "8.9.7"])
def test_archives_of_another_version_are_left_out(user: User, stale: str) -> None:
    user.add_archives_of(stale)
    (cell,) = user.run("link: whole")
    assert cell["status"] == "ok", cell["reason"]
    linked = {Path(word.strip("'")).name for word in cell["provenance"]["link_line"].split()}
    own = {file.name.replace("_v9", "") for file in (FIXTURE / "9.10.1/lib").glob("*.a")}
    assert {name for name in linked if name.startswith("libcudnn")} == own


@pytest.mark.parametrize("stale", ["8.0.5", "9.12.0"])
def test_archives_that_are_all_of_another_version_are_refused(user: User, stale: str) -> None:
    for archive in (user.cudnn / "lib").glob("*.a"):
        archive.unlink()
    user.add_archives_of(stale)
    (cell,) = user.run("link: plain")
    assert cell["status"] == "unavailable"
    assert f"is of cuDNN {stale}, but the headers beside it are of 9.10.1" in cell["reason"]


def test_a_run_that_times_nothing_keeps_the_measures_of_a_large_payload_and_not_the_file(user: User) -> None:
    user.pad(110_000_000)
    first = user.run("link: [plain, lean]")
    assert [cell["status"] for cell in first] == ["ok", "ok"]
    assert not user.payloads()
    log = (user.folder / "out" / first[0]["provenance"]["log"]).read_text()
    assert "-Wl,--start-group" in log

    changed = (user.store / "payloads").stat().st_mtime_ns
    assert user.run("link: [plain, lean]") == first
    assert (user.store / "payloads").stat().st_mtime_ns == changed
    assert (user.folder / "out" / first[0]["provenance"]["log"]).read_text() == log

    assert user.run("link: [plain, lean]", "--keep-payloads") == first
    (payload,) = user.payloads()
    # A budget is no part of the link, but it is of the measures. What an earlier run kept stays.
    (cell,) = user.run("link: plain}\nsize_budget: 1 MB\nbaseline: {link: plain")
    assert "over-budget" in [finding["kind"] for finding in cell["findings"]]
    assert payload.exists()


def test_zlib_links_without_its_development_package(user: User) -> None:
    (cell,) = user.run("link: plain")
    (flag,) = [word for word in cell["provenance"]["link_line"].split() if word in ("-lz", "-l:libz.so.1")]
    runtime_only = user.folder / "runtime"
    runtime_only.mkdir()
    shutil.copy(
        subprocess.check_output(["gcc", "-print-file-name=libz.so.1"], text=True).strip(), runtime_only
    )
    subprocess.run(["ld", "-shared", "-nostdlib", "-L.", flag, "-o", "a.so"], cwd=runtime_only, check=True)


@pytest.mark.parametrize(
    ("cuda", "cudnn", "link", "rule"),
    [
        ("12.1", "8.9.6", "plain", "needs CUDA 12.2 or later"),
        ("12.2", "9.0.0", "plain", "needs CUDA 12.3 or later"),
        ("11.1", "8.0.5", "cut", "nvprune of CUDA 11.1 crashes"),
        ("12.1", "8.9.6", "dynamic", None),
        ("12.2", "8.9.6", "plain", None),
        ("11.8", "9.0.0", "plain", None),
        ("12.0", "9.5.0", "plain", None),
        ("11.1", "8.0.5", "plain", None),
        ("11.2", "8.0.5", "cut", None),
    ],
)
def test_static_rules_follow_nvidias_support_matrix(
    tmp_path: Path, cuda: str, cudnn: str, link: str, rule: str | None
) -> None:
    ran = User(tmp_path).call(
        f"axes: {{cuda: {cuda}, cudnn: {cudnn}, link: {link}}}\n"
        "links: {plain: {cudnn: static}, cut: {cudnn: static, archs: 80}}\n"
        "sources: {cuda: {path: absent}, cudnn: {path: absent}}"
    )
    (cell,) = json.loads(ran.stdout)["cells"]
    assert cell["status"] == ("skipped" if rule else "unavailable")
    assert (rule or "does not exist") in cell["reason"]


FAR = 'asm(".pushsection .bss; .skip 2200000000; far: .long 0; .popsection; .text; mov far(%rip), %eax");'


@pytest.mark.parametrize(
    ("code", "inputs", "cause"),
    [
        ("int twice = 1;", '"$long/a.a"', "a.a(a.o):(.data+0x0): multiple definition of `twice'"),
        ("", "-l:libabsent.so.1", "cannot find -l:libabsent.so.1"),
        ("", "-Wl,-z,unknown -Wl,-T,a.c -Wl,-T,a.c", "appears multiple times"),
        (FAR, "", "span more than 2 GiB"),
    ],
    ids=["twice", "absent", "after-a-warning", "too-far"],
)
def test_the_linkers_own_error_is_the_reason(user: User, code: str, inputs: str, cause: str) -> None:
    source = user.folder / "project"
    source.mkdir(exist_ok=True)
    (source / "a.c").write_text(code)
    (source / "build.sh").write_text(
        f'long="$PWD"/{"x" * 200}/{"y" * 200}; mkdir -p "$long"; gcc -fPIC -c a.c; ar rc "$long/a.a" a.o\n'
        f"gcc -shared -o a.so a.o -Wl,--whole-archive {inputs} -Wl,--no-whole-archive\n"
    )
    ran = user.call("axes: {N: 1}\nproject: {source: project, build: sh -e build.sh, artifacts: a.so}")
    assert cause in json.loads(ran.stdout)["cells"][0]["reason"]


@pytest.mark.parametrize(("share", "refused"), [(2.0, True), (0.6, False)])
def test_free_disk_is_checked_before_any_download(tmp_path: Path, share: float, refused: bool) -> None:
    shutil.copytree(FIXTURE / "mirror", tmp_path / "mirror", ignore=shutil.ignore_patterns("*.xz", "*gz"))
    manifest = tmp_path / "mirror/cudnn/redist/redistrib_8.9.7.29.json"
    listed = json.loads(manifest.read_text())
    listed["cudnn"]["linux-x86_64"]["size"] = str(int(share * shutil.disk_usage(tmp_path).free))
    manifest.write_text(json.dumps(listed))
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=str(tmp_path / "mirror"))
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        newcomer = User(tmp_path)
        newcomer.environment["MATRIX_NVIDIA_MIRROR"] = f"http://127.0.0.1:{server.server_port}"
        text = "axes: {cuda: 11.8, cudnn: 8.9.7}\nsources: {cuda: nvidia, cudnn: nvidia}"
        ran = newcomer.call(text, "--accept-nvidia-license")
        server.shutdown()
    before, _, after = ran.stderr.partition(f"{'error' if refused else 'warning'}: this takes about")
    assert "fetching" not in before
    assert "set MATRIX_CACHE to a larger disk" in after
    assert ("fetching" in after) != refused
