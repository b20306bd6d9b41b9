"""Other distributions, company mirrors and other CPUs, with the real pip, micromamba and apt-get."""

import json
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pytest
from company import SECRET, Server, User, cudnn_header, debian_release

PAIR = "axes: {cuda: 11.8, cudnn: 8.9}\n"
needs_apt = pytest.mark.skipif(not shutil.which("apt-get"), reason="apt-get is not installed")
needs_cross_compiler = pytest.mark.skipif(
    not shutil.which("aarch64-linux-gnu-g++"), reason="g++-aarch64-linux-gnu is not installed"
)


@pytest.fixture
def server() -> Iterator[Server]:
    made = Server()
    yield made
    made.http.shutdown()


@pytest.fixture
def user(tmp_path: Path, server: Server) -> User:
    return User(tmp_path, server)


def project(user: User, function: str = "cublasAnswer", compiler: str = "$CXX", more: str = "") -> str:
    calls = (
        f'extern "C" int {function}(), cudartAnswer();\nint f() {{ return {function}() + cudartAnswer(); }}\n'
    )
    user.write({"app/a.cpp": calls.encode()})
    build = f"{compiler} -shared -fPIC a.cpp -o liba.so" + (
        " -Wl,@$MATRIX_LIBS_FILE" if "$" in compiler else ""
    )
    return f"project: {{source: app, build: '{build}', artifacts: liba.so{more}}}\n"


def downloads(plan: Any) -> dict[str, str]:
    return {each["name"]: each["version"] for each in plan["downloads"]}


def first(document: Any) -> tuple[str, str]:
    return document["cells"][0]["status"], document["cells"][0]["reason"]


def add_wheels(server: Server, index: str) -> None:
    server.add_toolkit_wheels(index)
    server.add_wheel(index, "nvidia-cudnn-cu11", "8.9.6.50", cudnn_header("8.9.6"))


def test_with_no_debian_the_shared_libraries_are_used_and_the_rest_is_explained(
    user: User, server: Server
) -> None:
    server.add_toolkit_wheels("/simple")
    text = "axes: {cuda: 11.8, link: [dynamic, static]}\n" + project(user)
    dynamic, static = user.matrix("run", text, "--out", "out")["cells"]
    assert dynamic["status"] == "ok", dynamic["reason"]
    assert {file["name"] for file in dynamic["size"]["files"]} == {
        "liba.so",
        "libcublas.so.11",
        "libcudart.so.11",
    }
    assert dynamic["link"]["shared_runtime"]
    assert static["status"] == "unavailable"
    assert "no static cuBLAS; name a Debian mirror in MATRIX_APT_MIRROR" in static["reason"]


def test_pip_gives_a_releases_own_builds_of_the_libraries_in_use(user: User, server: Server) -> None:
    add_wheels(server, "/simple")
    runtime = {"nvidia-cuda-runtime-cu11": "11.8.89", "nvidia-cuda-nvcc-cu11": "11.8.89"}
    payloads = {"nvidia-cublas-cu11": "11.11.3.6", "nvidia-cudnn-cu11": "8.9.6.50"}
    assert downloads(user.matrix("plan", PAIR)) == runtime | payloads
    text = "axes: {cuda: 11.8}\n" + project(user, "cufftAnswer", more=", libraries: cufft")
    assert downloads(user.matrix("plan", text)) == runtime | {"nvidia-cufft-cu11": "10.9.0.58"}


def test_cuda_files_are_not_left_to_the_systems_nvcc(user: User, server: Server) -> None:
    server.add_toolkit_wheels("/simple")
    user.write({"app/kernel.cu": b""})
    status, reason = first(user.matrix("run", "axes: {cuda: 11.8}\n" + project(user), "--out", "out"))
    assert (status, "pip has nvcc only from CUDA 13" in reason) == ("unavailable", True)


def test_a_yanked_or_trial_wheel_is_used_only_where_a_lock_file_pins_it(user: User, server: Server) -> None:
    add_wheels(server, "/simple")
    server.add_wheel("/simple", "nvidia-cudnn-cu11", "8.9.7.29", cudnn_header("8.9.7"), more="data-later")
    server.add_wheel("/simple", "nvidia-cudnn-cu11", "8.9.8.1.dev632", {})
    assert first(user.matrix("fetch", PAIR, "--lock", "m.lock")) == ("ok", "")
    page = "/simple/nvidia-cudnn-cu11/"
    server.files[page] = server.files[page].replace(b"data-later", b'data-yanked=""')
    shutil.rmtree(user.work / "store")
    assert downloads(user.matrix("plan", PAIR))["nvidia-cudnn-cu11"] == "8.9.6.50"
    assert downloads(user.matrix("plan", PAIR, "--lock", "m.lock"))["nvidia-cudnn-cu11"] == "8.9.7.29"
    assert first(user.matrix("fetch", PAIR, "--lock", "m.lock")) == ("ok", "")


@pytest.mark.parametrize(
    "settings",
    [
        "[global]\nindex-url = {private}/{long}",
        "[global]\nindex-url = {url}/empty\n[install]\nindex_url = {private}/{long}/",
        "[global]\nindex-url = {url}/empty\nextra-index-url =\n  {url}/private/other\n  {private}/{long}",
    ],
)
def test_pips_system_wide_settings_give_the_index_and_its_password(
    user: User, server: Server, settings: str
) -> None:
    long = "artifactory/api/pypi/python-packages-from-the-internet-virtual/simple"
    add_wheels(server, f"/private/{long}")
    user.write(
        {"etc/pip/pip.conf": settings.format(url=server.url, private=server.private, long=long).encode()}
    )
    user.environment["XDG_CONFIG_DIRS"] = str(user.home / "etc")
    del user.environment["PIP_INDEX_URL"]
    assert first(user.matrix("fetch", PAIR, "--lock", "m.lock")) == ("ok", "")
    assert user.secret_stayed_at_home()


def test_an_index_without_checksums_serves_and_the_lock_file_gets_them(user: User, server: Server) -> None:
    add_wheels(server, "/simple")
    for page in [path for path in server.files if path.endswith("/")]:
        server.files[page] = server.files[page].replace(b"#sha256=", b"#md5=").replace(b'"', b"'")
    assert first(user.matrix("fetch", PAIR, "--lock", "m.lock")) == ("ok", "")
    cudnn = json.loads((user.work / "m.lock").read_text())["entries"][1]["offer"]["packages"][0]
    assert len(cudnn["sha256"]) == 64


def test_a_refusal_is_an_error_and_is_not_remembered(user: User, server: Server) -> None:
    server.add_toolkit_wheels("/simple")
    server.refused.append("/simple")
    status, reason = first(user.matrix("plan", PAIR))
    assert (status, "answered 403" in reason, "credentials" in reason) == ("failed", True, True)
    # The server still refuses NCCL and the cuDNN of other CUDAs, which this cell can do without.
    server.add_wheel("/simple", "nvidia-cudnn-cu11", "8.9.6.50", {})
    assert first(user.matrix("plan", PAIR)) == ("ok", "")
    status, reason = first(
        user.matrix("plan", "axes: {cuda: 11.8}\n" + project(user, more=", libraries: nccl"))
    )
    assert (status, "nvidia-nccl-cu11/ (the server answered 403)" in reason) == ("failed", True)


def test_a_wrong_password_is_an_error_that_does_not_show_it(user: User, server: Server) -> None:
    add_wheels(server, "/private/simple")
    user.environment["PIP_INDEX_URL"] = server.private.replace(SECRET, SECRET + "0") + "/simple"
    status, reason = first(user.matrix("run", PAIR, "--out", "out"))
    assert (status, "answered 401" in reason) == ("failed", True)
    assert user.secret_stayed_at_home()


@pytest.mark.parametrize(
    "settings",
    [
        "channel_alias: {url}/t/{secret}",
        "custom_channels: {{conda-forge: '{private}'}}",
        "channels: [other, '{url}/t/${{TOKEN}}/conda-forge']",
        "custom_multichannels: {{conda-forge: ['{url}/empty', '{private}/conda-forge']}}",
        "mirrored_channels: {{conda-forge: ['{url}/private/other', '{private}/conda-forge']}}",
    ],
)
def test_condas_settings_give_the_channel_and_its_token(user: User, server: Server, settings: str) -> None:
    server.add_toolkit_wheels("/simple")
    server.add_channel("/private/conda-forge")
    server.refused.append("/private")
    private = server.private.replace("me@", "me%40")
    user.write({".condarc": settings.format(url=server.url, private=private, secret=SECRET).encode()})
    user.environment["TOKEN"] = SECRET
    del user.environment["MATRIX_CONDA_CHANNEL"]
    assert first(user.matrix("fetch", PAIR, "--lock", "m.lock")) == ("ok", "")
    assert server.requests.count(
        "/private/conda-forge/linux-64/cudnn-8.9.7.29-sbsa.tar.bz2"
    ) + server.requests.count(f"/t/{SECRET}/conda-forge/linux-64/cudnn-8.9.7.29-sbsa.tar.bz2")
    assert user.secret_stayed_at_home()


def test_each_clients_own_certificates_are_trusted(tmp_path: Path) -> None:
    pem = tmp_path / "company.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=company -addext subjectAltName=IP:127.0.0.1"
    pem.write_bytes(
        subprocess.check_output([*make.split(), "-keyout", "/dev/stdout"], stderr=subprocess.DEVNULL)
    )
    server = Server(pem)
    user = User(tmp_path, server)
    server.add_toolkit_wheels("/simple")
    server.add_channel("/conda-forge")
    del user.environment["MATRIX_CONDA_CHANNEL"]
    text = PAIR + "sources: {cuda: pip, cudnn: conda}"
    user.write({".condarc": f"channel_alias: {server.url}".encode()})
    assert "certificate" in first(user.matrix("fetch", text))[1]
    user.write({".condarc": f"channel_alias: {server.url}\nssl_verify: {pem}".encode()})
    user.write({".config/pip/pip.conf": f"[global]\ncert = {pem}".encode()})
    assert first(user.matrix("fetch", text)) == ("ok", "")
    server.http.shutdown()


def put_on_disk(user: User, folder: str, files: dict[str, bytes]) -> str:
    user.write({f"{folder}/{name}": content for name, content in files.items()})
    return f"file://{user.home / folder}"


def use_apt_sources(user: User, sources: str) -> None:
    settings = f'Dir::Etc "{user.home}/apt"; Dir::State "{user.home}/apt"; Dir::Cache "{user.home}/apt";'
    user.write({"apt/sources.list": sources.encode(), "apt/lists/lock": b"", "apt.conf": settings.encode()})
    user.environment |= {"APT_CONFIG": str(user.home / "apt.conf"), "DEBOOTSTRAP_DIR": str(user.home)}
    del user.environment["MATRIX_APT_MIRROR"]


@needs_apt
@pytest.mark.parametrize("source", ["{mirror}", "mirror+file:{home}/mirrors.list"])
def test_debian_is_known_by_its_label_and_not_by_its_path(user: User, source: str) -> None:
    yarn = put_on_disk(user, "yarn/debian", {"dists/stable/InRelease": b"Origin: yarn\nLabel: yarn-stable\n"})
    mirror = put_on_disk(user, "remote", debian_release("bookworm", "11.8.0"))
    user.write({"mirrors.list": f"{mirror}\tpriority:1\n".encode()})
    use_apt_sources(
        user, f"deb {yarn}/ stable main\ndeb {source.format(mirror=mirror, home=user.home)} bookworm main"
    )
    plan = user.matrix("plan", "axes: {cuda: 11.8}\n" + project(user))
    assert {"nvidia-cuda-dev", "libcu++-dev"} <= set(downloads(plan))


@needs_apt
def test_a_release_that_left_the_mirror_comes_from_debians_archive(user: User) -> None:
    mirror = put_on_disk(user, "debian", debian_release("trixie", "12.4.1"))
    use_apt_sources(user, f"deb {mirror} trixie-updates main")
    text = "axes: {cuda: 11.8}\n" + project(user)
    status, reason = first(user.matrix("plan", text))
    assert (status, "lacks Debian bookworm" in reason, "MATRIX_APT_MIRROR" in reason) == (
        "unavailable",
        True,
        True,
    )
    archive = put_on_disk(user, "archive", debian_release("bookworm", "11.8.0"))
    user.write({"scripts/squeeze": f"mirror_style release\ndefault_mirror {archive}\n".encode()})
    assert first(user.matrix("fetch", text)) == ("ok", "")


def test_a_release_that_left_every_mirror_still_serves_from_the_store(user: User) -> None:
    live = put_on_disk(user, "debian", debian_release("trixie", "12.4.1"))
    past = put_on_disk(user, "past", debian_release("bookworm", "11.8.0"))
    user.environment["MATRIX_APT_MIRROR"] = f"{live} {past}"
    text = "axes: {cuda: 11.8}\n" + project(user)
    assert first(user.matrix("fetch", text)) == ("ok", "")
    shutil.rmtree(user.home / "past")
    assert first(user.matrix("fetch", text)) == ("ok", "")


def test_a_debian_mirror_that_refuses_is_not_passed_over_for_pip(user: User, server: Server) -> None:
    add_wheels(server, "/simple")
    server.refused.append("/empty/dists")
    status, reason = first(user.matrix("plan", PAIR))
    assert (status, "bookworm/InRelease (the server answered 403)" in reason) == ("failed", True)


def test_an_unreadable_manifest_stops_only_its_own_version(user: User, server: Server) -> None:
    folder = "/nvidia/cudnn/redist/"
    build = {"relative_path": "cudnn_cuda11.tar.xz", "sha256": "0" * 64}
    server.files[folder] = b"redistrib_8.9.6.json redistrib_8.9.7.json"
    server.files[folder + "redistrib_8.9.6.json"] = json.dumps(
        {"cudnn": {"version": "8.9.6.50", "linux-x86_64": build}}
    ).encode()
    server.files[folder + "redistrib_8.9.7.json"] = b"<html>"
    listing = user.run("versions", "cudnn", "8", "--accept-nvidia-license")
    assert (listing.returncode, "8.9.6.50" in listing.stdout) == (0, True)
    assert "redistrib_8.9.7.json" in listing.stderr
    status, reason = first(user.matrix("plan", PAIR, "--accept-nvidia-license"))
    assert (status, "redistrib_8.9.7.json" in reason) == ("failed", True)


def test_the_licence_flag_is_suggested_only_where_it_would_help(user: User, server: Server) -> None:
    add_wheels(server, "/simple")
    server.add_wheel("/simple", "nvidia-cudnn-cu11", "8.2.1.32", {})
    text = "axes: {cuda: 11.8, cudnn: [8.9, 8.2, 8.6, 8.1], link: static}"

    def suggested(*flags: str) -> list[bool]:
        return [
            "--accept-nvidia-license" in cell["reason"] for cell in user.matrix("plan", text, *flags)["cells"]
        ]

    assert suggested() == [True, False, True, False]
    assert suggested("--accept-nvidia-license") == [False] * 4


@needs_cross_compiler
def test_aarch64_cells_are_cross_built_with_this_machines_tools_and_never_timed(user: User) -> None:
    files = debian_release("bookworm", "11.8.0", ("x86_64", "aarch64"))
    user.environment["MATRIX_APT_MIRROR"] = put_on_disk(user, "debian", files)
    benchmark = ", benchmark: {command: 'echo work: 1 ms', gpu: false}"
    text = "cpu: aarch64\naxes: {cuda: 11.8, link: [dynamic, static]}\n" + project(user, more=benchmark)
    cells = user.matrix("run", text, "--out", "out", "--lock", "m.lock")["cells"]
    assert [(cell["id"], cell["reason"]) for cell in cells] == [
        ("cuda11.8-dynamic-cpu-aarch64", ""),
        ("cuda11.8-static-cpu-aarch64", ""),
    ]
    for cell in cells:
        assert (cell["timings"], cell["provenance"]["cpu"]) == ([], "aarch64")
        assert cell["not_timed_reason"] == "it is built for aarch64, and this machine is x86-64"
    assert {file.read_text() for file in user.work.glob("store/trees/*/bin/nvprune")} == {"x86_64"}
    built = list(user.work.glob("store/shipped/*/lib/*.so*"))
    assert {int.from_bytes(file.read_bytes()[18:20], "little") for file in built} == {183}

    # One lock file serves both CPUs.
    host = user.matrix("run", text.replace("cpu: aarch64", ""), "--out", "host", "--lock", "m.lock")["cells"][
        0
    ]
    assert (host["id"], len(host["timings"]), "cpu" in host["provenance"]) == ("cuda11.8-dynamic", 1, False)


@needs_cross_compiler
def test_nothing_of_another_cpu_passes_for_aarch64(user: User, server: Server) -> None:
    server.add_toolkit_wheels("/simple", ("x86_64", "aarch64"))
    start = "cpu: aarch64\naxes: {cuda: 11.8}\n"
    assert first(user.matrix("run", start + project(user), "--out", "out")) == ("ok", "")
    status, reason = first(user.matrix("run", start + project(user, compiler="g++"), "--out", "out"))
    assert (status, "liba.so, which is not built for aarch64" in reason) == ("failed", True)
    wheel = f"{server.url}/simple/files/nvidia_cuda_runtime_cu11-11.8.89-py3-none-manylinux2014_x86_64.whl"
    status, reason = first(user.matrix("fetch", start + project(user), "--source", f"cuda={wheel}"))
    assert (status, "libcudart.so.11, which is not built for aarch64" in reason) == ("failed", True)


@needs_cross_compiler
def test_conda_gives_the_build_for_servers_and_not_jetsons(user: User, server: Server) -> None:
    server.add_toolkit_wheels("/simple", ("aarch64",))
    server.add_channel("/empty", "linux-aarch64", ("sbsa", "tegra"))
    assert first(user.matrix("fetch", PAIR + "cpu: aarch64")) == ("ok", "")
    assert [path for path in server.requests if "cudnn-8" in path] == [
        "/empty/linux-aarch64/cudnn-8.9.7.29-sbsa.tar.bz2"
    ]


@pytest.mark.parametrize("command", ["bundle --out b", "search", "run --executor slurm"])
def test_what_exists_to_time_cells_refuses_aarch64_at_once(user: User, server: Server, command: str) -> None:
    user.write({"m.yaml": (PAIR + "cpu: aarch64").encode()})
    done = user.run(*command.split(), str(user.home / "m.yaml"))
    assert (done.returncode, "cannot be timed" in done.stderr, server.requests) == (2, True, [])
