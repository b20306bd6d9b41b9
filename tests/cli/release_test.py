"""What each release had keeps working: its commands, flags, variables, YAML keys and JSON fields.

The scenarios check what each of these does, and none reads prose. The last tests compare what the scenarios
touched with each tests/data/interface-*.json, so they pass only in a run of the whole file. To record one:

    RECORD=tests/data/interface-VERSION.json pytest tests/cli/release_test.py

That takes the flags from the program's help and the keys from its schemas, and fails until scenarios use all
of them. Never edit a record. MATRIX names the program, if it is not this checkout's.
"""

import json
import os
import pty
import re
import shutil
import ssl
import subprocess
import sys
import time
from collections.abc import Iterator
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from itertools import repeat
from pathlib import Path
from threading import Thread
from typing import Any
from xml.etree import ElementTree

import pytest
import release_record as record
import release_samples as samples
from release_user import DATA, FIXTURE, MATRIX, ROOT, User

pytestmark = pytest.mark.skipif(
    not (FIXTURE / "mirror").exists(), reason="the fixture library needs nvcc and cuDNN's headers"
)
Json = dict[str, Any]
LICENSE = "--accept-nvidia-license"
LIBRARY = f"library.yaml {LICENSE}"
ARCHIVE = f"{FIXTURE}/8.0.5/lib/libcudnn_static.a"
SHARED = f"{FIXTURE}/8.0.5/lib/libcudnn_cnn_infer.so.8.0.5"
LINK = f"g++ -shared payload.o {ARCHIVE} -o libapp.so"
MINIMIZE = f"minimize --archive {ARCHIVE} --binary libapp.so"
ONE_CELL = "nightly.yaml --only group=a --only size=1"
# What a release had and has gone since, with words that its entry in the changelog must hold.
REMOVED = {
    "/--arch$": "`--arch`",
    "/--budget$": "`--budget`",
    "/--max-slowdown$": "`--max-slowdown`",
    "/--max-case-slowdown$": "`--max-case-slowdown`",
    r"^report/avoid\[\]/kind[:=]": "`avoid[].kind`",
    r"^search/candidates\[\]/link/cudnn=static": "`search` no longer tries `static`",
}

# The shortest use of each command. Without a GPU, `search` only builds.
COMMANDS = {
    "run": f"{ONE_CELL} --no-bench",
    "bundle": f"{ONE_CELL} --out spare",
    "bench": "bundle --shard 1/2 --processes 1",
    "compare": "night night --skip-gate slowdown",
    "history": "nights.sqlite --matrix nightly",
    "plan": ONE_CELL,
    "init": "",
    "fetch": ONE_CELL,
    "versions": f"cuda 11 {LICENSE}",
    "doctor": "--offline",
    "gc": "--dry-run",
    "import-log": "first.log",
    "capture": "-- train first.log",
    "compare-logs": "first.log second.log",
    "inspect": "libapp.so",
    "diff": "libapp.so libapp.so",
    "minimize": MINIMIZE.removeprefix("minimize"),
    "search": f"{LIBRARY} --gpu sm_75",
    "report": "night",
}


@pytest.fixture(scope="module")
def user(tmp_path_factory: pytest.TempPathFactory) -> Iterator[User]:
    home = tmp_path_factory.mktemp("home")
    shutil.copytree(FIXTURE / "mirror", home / "mirror")
    (home / "notes").mkdir()
    serve = [sys.executable, ROOT / "tests/testing/serve.py", home / "mirror"]
    with (home / "notes/requests").open("a") as log, subprocess.Popen(serve, stdout=log) as server:
        try:
            while not (address := (home / "notes/requests").read_text()).endswith("\n"):
                assert server.poll() is None
                time.sleep(0.01)
            yield move_in(User(home, f"{address.strip()}/ok"))
        finally:
            server.kill()


def move_in(user: User) -> User:
    """Makes the files and the runs that several scenarios start from."""
    for platform in ["linux-64", "noarch"]:
        user.write(f"mirror/conda/{platform}/repodata.json", "{}")
    user.shell(f"""
        wheel=nvidia_cudnn_cu11-8.0.5.39-py3-none-manylinux1_x86_64.whl
        mkdir -p mirror/pip nvidia/cudnn/lib && cp -r {FIXTURE}/8.0.5/include nvidia/cudnn
        cp {FIXTURE}/8.0.5/lib/libcudnn{{,_cnn_infer}}.so.8 nvidia/cudnn/lib
        {sys.executable} -m zipfile --create mirror/$wheel nvidia
        sum=$(sha256sum <mirror/$wheel | cut -c-64)
        printf '<a href="../../%s#sha256=%s">' $wheel $sum >mirror/pip/nvidia-cudnn-cu11
    """)
    user.yaml("small.yaml", samples.SMALL_SUITE, "suite")
    user.yaml("library.yaml", samples.LIBRARY | {"gates": samples.GATES})
    user.yaml("one.yaml", {"name": "one", "cases": [{"name": "plain", **samples.CONVOLUTION}]}, "suite")
    user.yaml("nightly.yaml", samples.PROJECT)
    user.write("source/bench.sh", samples.BENCHMARK)
    user.write("source/scratch", "")
    for name in ["first", "second"]:
        shutil.copy(DATA / f"conv1d-{name}.log", user.home / f"{name}.log")
    user.shell(f"cp -r {FIXTURE}/cuda toolkit; mkdir toolkit/bin; cp tools/nvcc tools/nvprune toolkit/bin")
    user.shell(LINK)
    user.run(f"run {LIBRARY} --out library")
    user.run("run nightly.yaml --out night")
    user.run("bundle nightly.yaml --out bundle")
    user.run("history nights.sqlite --add night")
    return user


def by_axis(document: Json, axis: str = "link") -> dict[str, Json]:
    return {cell["axes"][axis]: cell for cell in document["cells"]}


def first_case(cell: Json) -> Json:
    return cell["timings"][0]["cases"][0]


def names(rows: list[Json], key: str = "name") -> list[Any]:
    return [row[key] for row in rows]


def is_markdown(text: str) -> bool:
    return bool(re.search(r"^\| *:?-", text, re.MULTILINE))


def test_help_version_and_completion(user: User) -> None:
    assert re.fullmatch(r"matrix \d+\.\d+\.\d+\n", user.text("--version"))
    for flag in ["-h", "--help"]:
        assert set(COMMANDS) <= set(user.text(flag).split())
        for command in [*COMMANDS, "completion"]:
            assert f"matrix {command}" in user.text(f"{command} {flag}")
    for shell in ["bash", "zsh", "fish"]:
        assert "compare-logs" in user.text(f"completion {shell}")
    user.run("inspect libapp.so --no-such-flag", 2)
    user.run("inspect no-such-file", 2)


@pytest.mark.parametrize("command", COMMANDS)
def test_quiet_and_verbose(user: User, command: str) -> None:
    def logged(flag: str) -> int:
        (user.home / "matrix.yaml").unlink(missing_ok=True)
        return len(user.run(f"{command} {flag} {COMMANDS[command]}").stderr.splitlines())

    verbose, quiet = min(logged("-v"), logged("--verbose")), max(logged("-q"), logged("--quiet"))
    assert quiet <= verbose
    if command in ["run", "bench", "import-log", "capture"]:
        assert quiet < verbose


def test_init_writes_a_matrix(user: User) -> None:
    user.run("init starter.yaml")
    assert user.json(f"plan starter.yaml --offline {LICENSE}")["cells"]


def test_run_measures_and_times_a_library(user: User) -> None:
    assert user.has("library/report.html")
    results = user.file("library/results.json")
    assert (results["name"], results["suite"], results["gpus"]) == ("library", "small", ["sm_80", "sm_90"])
    cells = by_axis(results)
    assert names(cells["lean"]["findings"], "kind") == ["heuristic-missing"]
    assert cells["plain"]["coverage"]["lost_by_sm"]["sm_90"] == 3
    assert cells["lean"]["timings"][0]["absent_libraries"] == ["libcudnn_heuristic"]
    for link, cause in {"plain": "kernel-missing", "lean": "sub-library-absent"}.items():
        assert first_case(cells[link])["comparison"]["ratio"] == pytest.approx(8)
        assert cause in names(first_case(cells[link])["causes"], "kind")
    assert names(cells["dynamic"]["timings"][0]["relations"], "holds") == [False]
    assert user.has(f"library/{cells['dynamic']['provenance']['log']}")


def test_run_builds_and_times_a_project(user: User) -> None:
    results = user.json("run nightly.yaml --only group=a -o two --processes 4 --jobs 2 --executor local")
    assert results == user.file("two/results.json")
    small, large = results["cells"]
    assert (large["baseline"], large["size"]["increase_bytes"]) == (small["id"], 1000)
    assert first_case(large)["samples_us"] == [[200]] * 4
    assert names(large["timings"][0]["startup"], "first_call_ms") == [4, 4]
    assert user.json(f"run {ONE_CELL} --no-bench -j 1")["cells"][0]["timings"] == []
    assert user.has("reports/runs/nightly/results.json")


def test_a_size_budget_gives_a_finding(user: User) -> None:
    user.yaml("budget.yaml", samples.PROJECT | {"size_budget": "1.5kB"})
    small, large = user.json("run budget.yaml --only group=a --out budget")["cells"]
    assert (small["findings"], names(large["findings"], "kind")) == ([], ["over-budget"])


def test_a_project_is_told_about_its_cell(user: User) -> None:
    axes = {"cuda": 11.8, "cudnn": "9.10.1", "link": "dynamic", "architectures": "80-real"}
    axes |= {"gc-sections": "on", "visibility": "hidden", "OWN": "mine"}
    benchmark = (
        f"env >{user.home}/bench.env; cat $MATRIX_SHIPPED/library $MATRIX_TOOLS/bench.sh >&2; echo 'a: 1 us'"
    )
    project = {
        "source": "source",
        "build": f"echo >library; cd {user.home}; env >build.env; cp $CMAKE_TOOLCHAIN_FILE cell.cmake",
        "artifacts": "library",
        "benchmark": {"command": benchmark, "files": "bench.sh", "gpu": False},
    }
    sources = {"cuda": "./toolkit", "cudnn": "nvidia"}
    user.yaml("told.yaml", {"backend": "host", "axes": axes, "project": project, "sources": sources})
    user.run(f"run told.yaml {LICENSE} --processes 1", CMAKE_BUILD_PARALLEL_LEVEL="7")
    build, bench = (
        dict(re.findall(r"(?m)^(\w+)=(.+)", user.read(f"{name}.env"))) for name in ["build", "bench"]
    )
    assert build["MATRIX_GENCODE"] == "-gencode=arch=compute_80,code=sm_80"
    assert (build["CUDAARCHS"], build["CMAKE_BUILD_PARALLEL_LEVEL"]) == ("80-real", "7")
    assert "--gc-sections" in build["LDFLAGS"]
    for name in ["CFLAGS", "CXXFLAGS", "NVCC_APPEND_FLAGS"]:
        assert "-fvisibility=hidden" in build[name]
    for name in ["CUDACXX", "CUDA_HOME", "CUDA_PATH", "CUDNN_ROOT", "MATRIX_LIBS_FILE"]:
        assert Path(build[name]).exists()
    assert {"CXX", "CUDAHOSTCXX", "NVCC_CCBIN"} <= set(build)
    for told in [build, bench]:
        assert (told["OWN"], told["MATRIX_AXIS_OWN"], told["MATRIX_AXIS_GC_SECTIONS"]) == (
            "mine",
            "mine",
            "on",
        )
    for name in ["OWN", "MATRIX_LIBS", "MATRIX_INCLUDE_DIRS", "CUDAToolkit_ROOT", "CMAKE_CUDA_ARCHITECTURES"]:
        assert f"set({name} " in user.read("cell.cmake")


def test_each_key_of_a_suite_reaches_the_runner(user: User) -> None:
    user.yaml("full.yaml", samples.FULL_SUITE, "suite")
    user.take_notes("cases")
    assert user.json(f"run {LIBRARY} --only link=dynamic --suite full.yaml --processes 1")["suite"] == "full"
    ran = {
        work["name"]: work | work[work["op"]]
        for work in map(json.loads, user.take_notes("cases").splitlines())
    }
    for number, case in enumerate(samples.CASES):
        assert {key: ran[str(number)][key] for key in case} == case
    assert "plain" in ran and "failed" not in ran
    assert ran["group/knobs/dgrad"]["knobs"] == [{"type": 2, "value": 1}]
    assert ran["group/knobs/fwd"]["time_limit_seconds"] == 30


@pytest.mark.parametrize("name", ["cuda11", "cuda12", "cuda13", "local", "pytorch-50153", "smoke"])
def test_shipped_matrices_keep_their_names(user: User, name: str) -> None:
    assert user.json(f"plan {name} --offline")["cells"]


@pytest.mark.parametrize("name", ["models", "quick", "regressions", "reported"])
def test_shipped_suites_keep_their_names(user: User, name: str) -> None:
    user.yaml("shipped.yaml", samples.LIBRARY | {"suite": name})
    assert user.json(f"plan shipped.yaml {LICENSE}")["cells"]


def plan_of(user: User, changes: Json, base: Json = samples.LIBRARY) -> Json:
    user.yaml("planned.yaml", base | changes)
    return user.json(f"plan planned.yaml {LICENSE}")


def test_axes_and_their_values(user: User) -> None:
    project = {
        "project": samples.PROJECT["project"],
        "sources": samples.LIBRARY["sources"],
        "backend": "host",
    }
    versions = {"cuda": 11.8, "cudnn": "9.10.1"}
    for axis, *values in samples.AXIS_VALUES:
        assert set(by_axis(plan_of(user, {"axes": versions | {axis: values}}, project), axis)) == set(values)
    for typed_axis, typed, axis, shown in samples.SPELLINGS:
        assert list(by_axis(plan_of(user, {"axes": versions | {typed_axis: typed}}, project), axis)) == [
            shown
        ]


def test_link_profiles_and_the_choice_of_cells(user: User) -> None:
    changes = {
        "axes": {"cuda": 11.8, "cudnn": "9.10.1", "link": [*samples.PROFILES, "static"]},
        "links": samples.PROFILES,
        "exclude": [{"link": "static"}],
        "include": [{"link": "cut", "note": "added"}],
        "baseline": {"link": "anew"},
    }
    cells = by_axis(plan_of(user, changes))
    assert list(cells) == list(samples.PROFILES)
    for name, profile in samples.PROFILES.items():
        wanted = profile if isinstance(profile, dict) else {"cudnn": profile, "cublas": profile}
        assert {key: cells[name]["link"][key] for key in wanted} == wanted
    assert cells["cut"]["axes"]["note"] == "added"
    assert cells["all-dynamic"]["baseline"] == cells["anew"]["id"]


@pytest.mark.parametrize(("component", "version"), [("cuda", "11.8"), ("cudnn", "9.10.1")])
@pytest.mark.parametrize("by_version", [False, True])
def test_sources(user: User, component: str, version: str, by_version: bool) -> None:
    def plan(source: object) -> Json:
        sources = samples.LIBRARY["sources"] | {component: {version: source} if by_version else source}
        user.yaml("sources.yaml", samples.LIBRARY | {"sources": sources})
        return user.json(f"plan sources.yaml {LICENSE} --only link=dynamic")

    folder = FIXTURE / ("cuda" if component == "cuda" else version)
    for source in [str(folder), {"path": str(folder)}, "auto"]:
        assert names(plan(source)["cells"], "status") == ["ok"]
    for source in [f"{user.mirror}/own.tar.xz", {"url": f"{user.mirror}/own.tar.xz", "sha256": "a" * 64}]:
        assert "url" in names(plan(source)["downloads"], "source")
    for source in ["apt", "conda", "pip", {"image": "made-up:1"}]:
        assert plan(source)["cells"]


def test_each_registry_takes_its_mirror_from_a_variable(user: User) -> None:
    user.take_notes("requests")
    listed = user.json(f"versions --refresh {LICENSE}")["versions"]
    assert {"11.8.0", "8.0.5.39", "8.9.7.29", "9.10.1.4"} <= set(names(listed, "version"))
    assert {"apt", "conda", "pip", "cuda"} <= set(re.findall(r"/ok/(\w+)", user.take_notes("requests")))
    listed = user.json(f"versions cudnn 8.9.7.29 {LICENSE}")["versions"]
    assert names(listed, "version") == ["8.9.7.29"]
    assert user.json(f"versions cudnn 8.9.7.29 --offline {LICENSE}")["versions"] == listed
    assert user.json("versions cudnn 1 --offline", 3, MATRIX_CACHE=f"{user.home}/empty")["problems"]


@pytest.mark.parametrize("variable", ["CUDNN_ROOT", "CUDNN_PATH", "CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"])
def test_an_installed_copy_is_found_by_a_variable(user: User, variable: str) -> None:
    changes = {"axes": {"cuda": 11.8, "cudnn": "8.0.5"}, "sources": {"cuda": "nvidia", "cudnn": "installed"}}
    user.yaml("installed.yaml", samples.LIBRARY | changes)
    plan = user.json(f"plan installed.yaml {LICENSE}", **{variable: f"{FIXTURE}/8.0.5"})
    assert names(plan["cells"], "status") == ["ok"]


@pytest.mark.parametrize("command", ["plan", "fetch", "run", "bundle", "search"])
def test_the_flags_that_choose_cells_and_sources(user: User, command: str) -> None:
    more = {"run": "--no-bench", "bundle": "--out spare", "search": "--gpu sm_75"}.get(command, "")
    user.yaml(
        "choice.yaml",
        samples.LIBRARY | {"backend": "docker", "axes": {"cuda": [11.2, 11.8], "cudnn": "9.10.1"}},
    )
    line = f"{command} choice.yaml {more} --only cuda=11.8 --source cudnn:9.10.1={FIXTURE}/9.10.1 {LICENSE}"
    user.take_notes("requests")
    user.json(f"{line} --backend host --refresh --lock {command}.lock")
    assert "/cuda/" in user.take_notes("requests")
    if command == "plan":
        user.run(f"{line} --lock night/results.json", 2)
    else:
        locked = user.file(f"{command}.lock", "lock")["entries"]
        assert [each["offer"]["source"] for each in locked] == ["nvidia", "path"]
    user.json(f"{line} --backend host --offline --refresh")
    assert not user.take_notes("requests")
    # The fake engine has no image, and `plan` needs none.
    user.run(f"{line} --image made-up:2", 0 if command == "plan" else 3, ENGINE="up")
    assert command == "plan" or "made-up:2" in user.take_notes("fake-engine")


def test_backends_and_images(user: User) -> None:
    user.yaml("auto.yaml", samples.PROJECT | {"backend": "auto"})
    for line in ["auto.yaml", "nightly.yaml --backend auto"]:
        results = user.json(f"run {line} --no-bench")
        assert results["cells"][0]["backend"] == "host" and results["notices"]
    user.run("run nightly.yaml --backend docker", 3)
    user.yaml("image.yaml", samples.PROJECT | {"backend": "docker", "image": "made-up:3"})
    user.run("run image.yaml", 3, ENGINE="up")
    assert "made-up:3" in user.take_notes("fake-engine")


def test_fetch_fills_a_store_and_gc_empties_it(user: User) -> None:
    cache = {"MATRIX_CACHE": None, "XDG_CACHE_HOME": f"{user.home}/cache"}
    assert user.json(f"plan {LIBRARY}", **cache)["download_bytes"] > 0
    user.json(f"fetch {LIBRARY} --only link=dynamic --lock full.lock", **cache)
    user.file("full.lock", "lock")
    assert user.has("cache/matrix") and user.json(f"plan {LIBRARY}", **cache)["downloads"] == []
    assert user.json("gc", **cache)["removed_entries"] == 0
    sizes = [
        user.json(f"gc --max-size 0 {flag}", **cache)["removed_bytes"] for flag in ["-n", "--dry-run", "", ""]
    ]
    assert sizes[0] == sizes[1] == sizes[2] > sizes[3] == 0


def test_doctor(user: User) -> None:
    user.take_notes("requests")
    checks = user.json("doctor --offline")["checks"]
    assert {"ok", "limited"} == set(names(checks, "status")) and not user.take_notes("requests")
    assert len(user.json(f"doctor --refresh {LICENSE}")["checks"]) > len(checks)
    assert "broken" in names(user.json("doctor --offline", 3, CXX="no-such-compiler")["checks"], "status")


@pytest.mark.parametrize("variable", ["CURL_CA_BUNDLE", "SSL_CERT_FILE", "REQUESTS_CA_BUNDLE"])
def test_a_variable_names_the_certificates_to_trust(user: User, variable: str) -> None:
    user.shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout key.pem -out own.pem"
        " -subj /CN=127.0.0.1 -addext subjectAltName=IP:127.0.0.1"
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(user.home / "own.pem", user.home / "key.pem")
    with HTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=user.home / "mirror")
    ) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        variables = {variable: "own.pem", "MATRIX_NVIDIA_MIRROR": f"https://127.0.0.1:{server.server_port}"}
        assert not user.json(f"versions cuda 11.8 --refresh {LICENSE}", **variables)["problems"]
        server.shutdown()


def test_no_color(user: User) -> None:
    def is_coloured(**variables: str) -> bool:
        ours, theirs = pty.openpty()
        with open(ours, "rb", 0) as terminal, open(theirs, "wb"):
            user.run("inspect no-such-file", 2, theirs, TERM="xterm", **variables)
            return bool(re.search(rb"\x1b\[[\d;]+m", terminal.read(4096)))

    assert is_coloured() and not is_coloured(NO_COLOR="1")


def test_bundle_and_bench(user: User) -> None:
    assert user.json("bundle nightly.yaml -o packed -j 1")["most_shards"] == 2
    results = user.json("bench packed --out both --processes 2", CUDA_VISIBLE_DEVICES="0,1")
    assert results == user.file("both/results.json")
    assert [run["gpu"]["name"] for run in results["cells"][0]["timings"]] == ["Fake H100", "Fake H200"]
    assert first_case(results["cells"][0])["samples_us"] == [[100]] * 2
    user.run("bench packed --shard 1/2 -o half")
    user.run("bench packed --shard 2/2 --part part.json")
    assert len(user.file("part.json", "results")["cells"]) == 2
    merged = json.loads(user.text("report half part.json --format results"))
    assert [len(cell["timings"]) for cell in merged["cells"]] == [1] * 4

    links = samples.LIBRARY["links"] | {"plain": {"cudnn": "static", "archs": "sm_90"}}
    user.yaml("cut.yaml", samples.LIBRARY | {"links": links})
    line = f"bundle cut.yaml {LICENSE} --source cuda=./toolkit --suite one.yaml --jobs 1 --out packed"
    assert user.json(line)["cells"] == 3
    user.file("packed/bundle.json", "bundle.json")
    results = user.json("bench packed --processes 1")
    assert results["suite"] == "one" and user.has("reports/runs/bench/results.json")


def test_slurm(user: User) -> None:
    user.yaml("slurm.yaml", samples.PROJECT | {"slurm": samples.SLURM})
    assert user.json("plan slurm.yaml")["slurm_jobs"] == {"own": 1, "shared": 2}
    results = user.json("run slurm.yaml --executor slurm --out cluster --processes 1")
    assert all(cell["timings"] for cell in results["cells"])
    assert names(user.file("cluster/slurm/ledger.json")["jobs"], "state") == ["done"] * 3
    asked = user.take_notes("sbatch").split()
    for key in ["partition", "gres", "constraint", "account", "qos", "mem"]:
        assert f"--{key}={samples.GPU_CLASS[key]}" in asked
    assert {"--time=30", "--exclusive", "--partition=own"} <= set(asked)


def gates_with(report: Json, outcome: str) -> set[str]:
    return {check["gate"] for check in report["checks"] if check["outcome"] == outcome}


def test_gates(user: User) -> None:
    user.run(f"run {LIBRARY} --out checked --check", 1)
    report = user.file("checked/gates.json")
    assert set(names(report["checks"], "gate")) == set(samples.GATE_NAMES)
    assert gates_with(report, "failed") >= {"wrong_values", "lost_kernels", "slowdown", "size_budget"}
    assert "slowdown" in gates_with(report, "accepted") and "growth" in gates_with(report, "unevaluated")
    skips = " ".join(f"--skip-gate {name}" for name in samples.GATE_NAMES if name != "required")
    assert user.json(f"compare library checked {skips}")["passed"]
    user.run(f"run {LIBRARY} --no-bench --only link=dynamic --check {skips} --skip-gate required")


def test_compare(user: User) -> None:
    user.run("run nightly.yaml --out slow", SLOWER="2")
    report = user.json("compare night slow --out verdict", 1)
    assert report == user.file("verdict/gates.json") and gates_with(report, "failed") == {"slowdown"}
    assert ElementTree.fromstring(user.read("verdict/gates.xml")).findall(".//failure")
    assert user.text("compare night slow --markdown -o again", 1) == user.read("again/gates.md")
    user.yaml("lenient.yaml", {"gates": {"slowdown": "150%"}})
    assert user.json("compare night slow --gates lenient.yaml")["passed"]


def test_history(user: User) -> None:
    # A run is known by its time, and the step needs a cause.
    night = user.file("night/results.json")
    for year in range(1, 4):
        night["created"] = f"200{year}-01-01T00:00:00Z"
        night["cells"][0]["size"]["shipped_bytes"] *= 2
        night["cells"][0]["provenance"]["compiler"] = f"compiler {year}"
        user.write(f"{year}.json", json.dumps(night))
    trends = user.json("history h.sqlite --add 1.json --add 2.json --add 3.json")
    assert len(trends["runs"]) == 3 and trends["steps"][0]["changes"][0]["to"] == "compiler 3"
    assert json.loads(user.text("history h.sqlite --export 3")) == night
    user.run("run nightly.yaml --history h.sqlite --check", 1, SLOWER="2")
    assert not user.json("compare h.sqlite reports/runs/nightly", 1)["passed"]
    assert user.json("history h.sqlite --add library")["matrix"] == "library"
    cell = night["cells"][1]["id"]
    trends = user.json(f"history h.sqlite --matrix nightly --cell {cell} --case wo* --last 2")
    assert len(trends["runs"]) == 2
    assert [(each["cell"], each["case_name"]) for each in trends["series"]] == [(cell, "work")]
    assert is_markdown(user.text("history h.sqlite --matrix nightly --markdown"))
    assert len(user.text("report night --format html --history h.sqlite")) > len(
        user.text("report night --format html")
    )


def test_report_formats(user: User) -> None:
    def report(flags: str) -> str:
        return user.text(f"report library {flags}")

    assert report("--format text") == report("")
    assert report("--format html").lower().startswith("<!doctype html>")
    assert is_markdown(report("--format markdown"))
    assert ElementTree.fromstring(report("--format junit")).findall(".//testcase")
    assert len(user.table("csv", report("--format csv"))) == 3
    assert len(user.table("cases-csv", report("--format cases-csv"))) == 15
    assert json.loads(report("--format json")) == user.json("report library")
    assert json.loads(report("--format results")) == user.file("library/results.json")
    endings = {
        "txt": "text",
        "html": "html",
        "md": "markdown",
        "xml": "junit",
        "csv": "csv",
        "json": "results",
    }
    for ending, name in endings.items():
        report(f"{'-o' if ending == 'md' else '--out'} out.{ending}")
        assert user.read(f"out.{ending}").splitlines() == report(f"--format {name}").splitlines()


def test_report_limits(user: User) -> None:
    def obstacles(flags: str, row: int = 0) -> set[str]:
        return set(rows(flags)[ids[row]]["obstacles"])

    def rows(flags: str) -> dict[str, Json]:
        return {cell["id"]: cell for cell in user.json(f"report library {flags}")["cells"]}

    cells = user.file("library/results.json")["cells"]
    ids, size = names(cells, "id"), cells[0]["size"]
    assert user.json("report library")["ship"] == ids[0]
    assert obstacles("--size-budget 1kB") == {"over-budget"} and not obstacles("--size-budget 1GiB")
    for flags in ["--measure deflated", "--size-budget pypi", "--size-budget pypi-max"]:
        assert rows(flags)[ids[0]]["bytes"] == size["deflated_bytes"]
    assert rows("--measure shipped --size-budget pypi")[ids[0]]["bytes"] == size["shipped_bytes"]
    assert (
        obstacles("--slowdown 900% --case-slowdown 900%", 2)
        < obstacles("--slowdown 900%", 2)
        <= obstacles("", 2)
    )
    assert obstacles("--slowdown 900% --case-slowdown 900%", 2) < obstacles("--case-slowdown 900%", 2)
    assert [rows(f"--gpu {gpus}")[ids[1]]["lost"] for gpus in ["A100", "T4,sm_90", "all"]] == [3, 7, 10]
    assert user.json("report library --only link=lean").get("ship") is None


@pytest.mark.parametrize(
    ("flags", "kind"),
    [
        ("--no-bench", "lost-kernels"),
        ("--suite one.yaml", "too-slow"),
        ("--suite broken.yaml", "broken-cases"),
    ],
)
def test_report_names_the_gravest_reason_to_avoid_a_build(user: User, flags: str, kind: str) -> None:
    cases = [{"name": name, **samples.CONVOLUTION} for name in ["plain", "failed"]]
    user.yaml("broken.yaml", {"cases": cases}, "suite")
    user.run(f"run {LIBRARY} --only link=dynamic --only link=plain {flags} --out avoid")
    assert user.json("report avoid")["avoid"][0]["kinds"][0] == kind


def test_search(user: User) -> None:
    found = user.json(f"search {LIBRARY} --suite one.yaml --out found --gpu H100 --processes 3 --finalists 2")
    assert found == user.file("found/search.json") and found["recommendation"] == "cudnn-minimal"
    assert (found["suite"], found["gpu"]["name"]) == ("one", "Fake H100")
    assert (found["goal"]["gpus"], found["goal"]["processes"], found["goal"]["finalists"]) == (
        ["sm_90"],
        3,
        2,
    )
    lenient = "--slowdown 900% --case-slowdown 800% --processes 3"
    found = user.json(f"search {LIBRARY} --suite one.yaml -o lenient {lenient}")
    assert (found["goal"]["max_slowdown"], found["goal"]["max_case_slowdown"]) == (9, 8)
    assert found["recommendation"] == "cudnn-minimal" and user.has("lenient/search.json")
    # Without archives, only libraries can be left out.
    user.shell(f"cp -a {FIXTURE}/9.10.1 shared-only; rm shared-only/lib/*.a")
    found = user.json(
        f"search {LIBRARY} --suite one.yaml --source cudnn=./shared-only --processes 3 --finalists 1"
    )
    drops = {each["name"]: each["link"]["drop"] for each in found["candidates"]}[found["recommendation"]]
    assert drops and "heuristic" not in drops
    found = user.json(f"search {LIBRARY} --suite one.yaml --source cudnn=./shared-only --processes 3")
    assert "slower" in [each.get("overall", {}).get("verdict") for each in found["candidates"]]


@pytest.fixture(scope="module")
def logs(user: User) -> None:
    """A fused call, a call of the graph API, and three trials before the winner."""
    call = user.read("first.log")
    user.write(
        "fused.log",
        call.replace("i!     algo:", "i!     biasDesc: type=cudnnTensorDescriptor_t:\ni!     algo:"),
    )
    engine = [
        "operation: type=internalType; val=CONV_FORWARD;",
        "engine_id: type=int; val=3;",
        "CUDNN_KNOB_TYPE_TILE_SIZE: type=int; val=5;",
        "behaviorNotes: type=cudnnBackendDescriptor_t; val=NULL_PTR;",
    ]
    graph = call.replace("cudnnConvolutionForward", "cudnnBackendExecuteInternal")
    user.write(
        "graph.log", graph.replace("i! Time", "".join(f"i!     {line}\n" for line in engine) + "i! Time")
    )
    trials = [call.replace("PRECOMP_GEMM (1)", f"PRECOMP_GEMM ({number})") for number in [0, 1, 2, 1]]
    user.write("trials.log", "\n".join(trials))


@pytest.mark.usefixtures("logs")
@pytest.mark.parametrize("command", ["import-log {} {}", "capture {} -- train {}"])
def test_a_log_becomes_a_suite(user: User, command: str) -> None:
    def cases(flags: str, log: object = "first.log") -> list[Json]:
        return user.json(command.format(flags, log))["cases"]

    assert [(case["input"], case["search"]) for case in cases("")] == [([32, 896, 1, 832], "fixed")]
    for how in ["fixed", "heuristic", "exhaustive"]:
        assert names(cases(f"--search {how}"), "search") == [how]
    assert (len(cases("", "trials.log")), len(cases("--keep-trials", "trials.log"))) == (1, 3)
    assert cases("", "graph.log")[0]["knobs"] == [{"type": 2, "value": 5}]
    assert "rnn" in names(cases("", DATA / "logs/rnn.log"), "op")
    assert len(cases("", "fused.log")) == 1
    assert "name: mine\n" in user.text(command.format("--name mine", "first.log"))
    for flag in ["-o", "--out"]:
        assert not user.text(command.format(f"--name by{flag} {flag} imported.yaml", "first.log"))
        assert f"name: by{flag}\n" in user.read("imported.yaml")
        (user.home / "imported.yaml").unlink()


def test_capture_keeps_logs_and_stops_a_program(user: User) -> None:
    assert user.json("capture --keep-logs kept --stop-after 1s -- train first.log 600")["cases"]
    assert len(list((user.home / "kept").iterdir())) == 1


@pytest.mark.usefixtures("logs")
def test_compare_logs(user: User) -> None:
    (pair,) = user.json("compare-logs first.log second.log --out factors.yaml")["pairs"]
    assert "orientation" in names(pair["differences"], "factor")
    user.run("compare-logs first.log second.log -o same.yaml")
    assert user.read("same.yaml") == user.read("factors.yaml")
    user.run(f"run {LIBRARY} --only link=dynamic --suite factors.yaml --out factors")
    (explanation,) = user.json("compare-logs --results factors")["explanations"]
    assert {each["factor"]: each["ratio"] for each in explanation["factors"]}["orientation"] == pytest.approx(
        0.5
    )
    user.run(f"run {LIBRARY} --only link=dynamic --suite factors.yaml --out factors", NO_FIXED_ALGORITHM="1")
    assert user.json("compare-logs --results factors")["explanations"][0]["notes"]
    for line, side in {
        f"trials.log {DATA}/logs/rnn.log": "only_first",
        f"{DATA}/logs/rnn.log trials.log": "only_second",
    }.items():
        assert [len(user.json(f"compare-logs {line} {flag}")[side]) for flag in ["", "--keep-trials"]] == [
            1,
            3,
        ]


def test_inspect(user: User) -> None:
    plain = user.json(f"inspect {ARCHIVE} --check")
    assert plain["kernels_by_sm"]["sm_90"] == 5 and plain["by_member"] and "kernel_list" not in plain
    assert user.json(f"inspect {ARCHIVE} --thorough")["kernels"] == plain["kernels"]
    listed = user.json(f"inspect {ARCHIVE} --kernels --gpu sm_80 --gpu H100,V100")
    assert sorted(names(listed["gpus"], "gpu")) == ["sm_70", "sm_80", "sm_90"]
    assert 1 == len(user.json(f"inspect {ARCHIVE} --filter ctc")["kernel_list"]) < len(listed["kernel_list"])
    assert "over-budget" in names(
        user.json("inspect libapp.so --size-budget 1kB --check", 1)["findings"], "kind"
    )
    assert is_markdown(user.text("inspect libapp.so --markdown"))
    assert len(user.text(f"inspect {SHARED} {ARCHIVE} --all")) > len(user.text(f"inspect {SHARED} {ARCHIVE}"))
    assert user.json("inspect cudnn=8.0.5")["kernels"] == user.json(f"inspect {SHARED}")["kernels"]
    assert user.json("inspect payload.o")["notes"]
    # The cubins are ELF files within the library.
    whole = (user.home / "libapp.so").read_bytes()
    (user.home / "damaged.so").write_bytes(whole[:4] + whole[4:].replace(b"\x7fELF", b"oops"))
    assert user.json("inspect damaged.so")["undecoded"]


def test_diff(user: User) -> None:
    line = f"diff {ARCHIVE} libapp.so"
    lost = user.json(line, 1)["lost"]
    assert user.json(f"diff libapp.so {ARCHIVE}")["gained"] == lost > 0
    for flag in ["--gpu sm_90", "--gpu H100"]:
        assert list(user.json(f"{line} {flag}", 1)["lost_by_sm"]) == ["sm_90"]
    user.write("known.txt", "*\n")
    assert user.json(f"{line} --allow known.txt")["allowed"] == lost
    assert "over-budget" in names(user.json(f"{line} --size-budget 1kB", 1)["findings"], "kind")
    assert user.json(f"diff {SHARED} libapp.so", 1)["lost_by_fallback"]
    assert user.json("diff libapp.so libapp.so --allow known.txt")["notes"]
    assert is_markdown(user.text(f"{line} --markdown", 1))
    sizes = [len(user.text(f"{line} {flags}", 1)) for flags in ["", "--kernels", "--kernels --all"]]
    assert sizes[0] < sizes[1] <= sizes[2]


def test_minimize(user: User) -> None:
    assert user.json(MINIMIZE)["lost"] == 10
    found = user.json(f"{MINIMIZE} --gpu A100 --explain * --reference {SHARED} --out least-link -- {LINK}")
    assert list(found["lost_by_sm"]) == ["sm_80"] and len(found["references"]) == 1
    assert (found["proof"]["method"], found["proof"]["lost"]) == ("relink", 0)
    assert "lost" in names(found["explanations"], "fate")
    assert user.json(f"{MINIMIZE} --gpu sm_60")["notes"]
    user.run(f"{MINIMIZE} -o all-links")
    assert user.has("least-link/minimal.rsp", "all-links/minimal.rsp", "all-links/minimal.cmake")


def schema_keys() -> set[str]:
    schemas = MATRIX.resolve().parents[1] / "share/matrix/data/schemas"
    return record.keys_in_schema(schemas / "matrix.json") | record.keys_in_schema(schemas / "suite.json")


@pytest.fixture(scope="module")
def released(user: User, request: pytest.FixtureRequest) -> record.Interface:
    if name := os.environ.get("RECORD"):
        assert not request.session.testsfailed
        flags = set(record.flags_in_help(lambda command: user.text(f"{command} --help")))
        record.write(Path(name), {"flags": flags, "keys": schema_keys(), "fields": user.touched["fields"]})
    records = [record.read(file) for file in DATA.glob("interface-*.json")]
    assert records
    return {
        part: {
            name for each in records for name in each[part] if not any(map(re.search, REMOVED, repeat(name)))
        }
        for part in user.touched
    }


def test_the_changelog_gives_the_upgrade_step_for_each_removal() -> None:
    changelog = (ROOT / "CHANGELOG.md").read_text()
    assert [words for words in REMOVED.values() if words not in changelog] == []


@pytest.mark.parametrize("part", ["flags", "keys", "fields"])
def test_the_scenarios_met_all_that_was_released(user: User, released: record.Interface, part: str) -> None:
    lacking = record.missing(released[part], user.touched[part])
    assert not lacking, "\n".join(lacking)


def test_the_schemas_allow_each_released_key(released: record.Interface) -> None:
    assert not record.missing(released["keys"], schema_keys())
