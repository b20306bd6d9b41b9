"""Real engines, each with a folder of its own: Docker, and Podman as root and rootless.

The image holds a shell and stand-ins for the compiler and apt. The GPU is a stand-in for nvidia-smi.
"""

import contextlib
import functools
import hashlib
import http.server
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile
import tempfile
import threading
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pytest
from user_project import MATRIX, ROOT, Json, Project, uuid

BASE = "docker.io/library/debian:bookworm-slim"
RUN = "run m.yaml --out out --processes 1"
IN_CONTAINER, ON_HOST = 100, 200

PROJECT = """name: contained
axes: {{group: [a], size: [1]}}
project:
  source: source
  build: echo "$NVIDIA_VISIBLE_DEVICES" >built.txt
  artifacts: [built.txt]
  benchmark: {{command: ./bench.sh, files: bench.sh, gpu: {gpu}}}
"""

# Its time tells where it ran, and the case's name tells which GPU it was given.
BENCHMARK = f"""#!/bin/sh
[ -e /in-image ] && time={IN_CONTAINER} || time={ON_HOST}
echo "${{CUDA_VISIBLE_DEVICES:-cpu}}: $time us"
"""


@dataclass
class Engine:
    program: str
    user: str
    folder: Path
    # Goes before a command, to give it this engine.
    prefix: list[str]

    def run(self, *words: str | Path) -> str:
        command = [*self.prefix, self.program, *words]
        result = subprocess.run(command, cwd="/", capture_output=True, text=True, check=False, timeout=120)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def write_etc(self, name: str, text: str) -> None:
        file = self.folder / "etc" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)


@pytest.fixture(scope="module")
def scratch() -> Iterator[Path]:
    """Unlike pytest's own folders, it is open to the rootless user."""
    if os.geteuid() != 0:
        pytest.skip("needs root")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield Path(name)


@pytest.fixture(scope="module")
def image(scratch: Path) -> Path:
    libraries = re.findall(r"/\S+", subprocess.check_output(["ldd", "/bin/sh"], text=True))
    stand_in = scratch / "stand-in"
    stand_in.write_text("#!/bin/sh\necho 'stand-in 12'\n")
    stand_in.chmod(0o755)
    with tarfile.open(scratch / "image.tar", "w", dereference=True) as tar:
        for file in ["/bin/sh", *libraries]:
            tar.add(file)
        for name in ["bin/c++", "bin/apt-get", "bin/rm", "in-image"]:
            tar.add(stand_in, name)
    return scratch / "image.tar"


@pytest.fixture(scope="module")
def program(scratch: Path) -> Path:
    """A copy of matrix that the rootless user can reach."""
    (scratch / "maker").mkdir()
    project = Project(scratch / "maker")
    project.write_matrix(groups="a")
    project.run("bundle m.yaml --out ../bundle", program=MATRIX)
    return scratch / "bundle/bin/matrix"


@pytest.fixture(scope="module")
def registry(image: Path) -> Iterator[str]:
    """Serves that image as nvidia/cuda:test, on loopback."""
    files = {}

    def blob(kind: str, content: bytes) -> Json:
        digest = "sha256:" + hashlib.sha256(content).hexdigest()
        files[f"/v2/nvidia/cuda/blobs/{digest}"] = content
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest, "size": len(content)}

    layer = blob("layer.v1.tar", image.read_bytes())
    config = {
        "os": "linux",
        "architecture": "amd64",
        "rootfs": {"type": "layers", "diff_ids": [layer["digest"]]},
    }
    manifest = {
        "schemaVersion": 2,
        "config": blob("config.v1+json", json.dumps(config).encode()),
        "layers": [layer],
    }
    files |= {"/v2/": b"{}", "/v2/nvidia/cuda/manifests/test": json.dumps(manifest).encode()}

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200 if self.path in files else 404)
            self.send_header("Content-Type", "application/vnd.oci.image.manifest.v1+json")
            self.end_headers()
            unknown = b'{"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}'
            self.wfile.write(files.get(self.path, unknown))

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


def require(*programs: str) -> None:
    for name in programs:
        if not shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin"):
            pytest.skip(f"needs {name}")


@contextlib.contextmanager
def private_docker(folder: Path) -> Iterator[Engine]:
    """It has no network. In place of FOLDER/hidden it sees a folder of its own, as another machine would."""
    require("docker", "dockerd")
    script = ROOT / "scripts/private-docker"
    (folder / "hidden").mkdir(parents=True)
    # It stops when its standard input closes, so that it cannot outlive the tests.
    steps = """mount -t tmpfs tmpfs "$1/hidden" && mkdir -p "$1"/hidden/{store,cuda/{include,lib}} &&
        "$0" start "$1" && read -r; "$0" stop "$1"
    """
    with subprocess.Popen(
        ["unshare", "--mount", "--net", "bash", "-c", steps, script, folder],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        text=True,
        start_new_session=True,
    ) as daemon:
        host = daemon.stdout.readline().strip()
        assert host.startswith("unix://")
        yield Engine("docker", "root", folder, ["env", f"DOCKER_HOST={host}", "MATRIX_ENGINE=docker"])


def private_podman(folder: Path, user: str, registry: str) -> Engine:
    require("podman", "newuidmap")
    if user != "root":
        trial = subprocess.run(["unshare", "--user", "true"], user=user, capture_output=True, check=False)
        if trial.returncode != 0:
            pytest.skip(f"rootless Podman needs user namespaces: {trial.stderr.decode()}")
    engine = Engine("podman", user, folder, [str(ROOT / "scripts/private-podman"), str(folder), user])
    # As on Debian, there is no registry to search. Docker Hub's place is taken by the one on loopback.
    engine.write_etc(
        "containers/registries.conf",
        f'[[registry]]\nprefix = "docker.io"\nlocation = "{registry}"\ninsecure = true\n',
    )
    return engine


@pytest.fixture(scope="module")
def engines(scratch: Path, image: Path, registry: str) -> Iterator[Callable[[str], Engine]]:
    """Starts each engine when it is first asked for."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def start(name: str) -> Engine:
            if name == "docker":
                engine = stack.enter_context(private_docker(scratch / name))
            else:
                engine = private_podman(scratch / name, "nobody" if name == "rootless" else "root", registry)
            engine.run("import", image, BASE)
            return engine

        yield start


class Contained(Project):
    """A project, and a matrix that has one engine."""

    def __init__(self, folder: Path, engine: Engine, program: Path) -> None:
        super().__init__(folder)
        self.engine = engine
        self.environment |= {"no_proxy": "127.0.0.1", "NVIDIA_VISIBLE_DEVICES": ""}
        self.write_program("source/bench.sh", BENCHMARK)
        self.write_program(
            "tools/matrix", f'#!/bin/sh\nexec {shlex.join([*engine.prefix, str(program)])} "$@"\n'
        )
        self.needs_gpu(False)
        shutil.chown(folder, engine.user)

    def needs_gpu(self, gpu: bool) -> None:
        (self.folder / "m.yaml").write_text(PROJECT.format(gpu=gpu))
        self.give_gpus(*["H100"] * 2 * gpu)

    def matrix(self, command: str, status: int = 0) -> str:
        return self.run(command, status, self.folder / "tools/matrix")

    def outcome(self) -> tuple[str, dict[str, float]]:
        """Where the cell was built, and its times."""
        cell = self.cells("out")["a1"]
        assert cell["status"] == "ok", cell["reason"]
        cases = [case for run in cell["timings"] for case in run["cases"]]
        return cell["backend"], {case["name"]: case["samples_us"][0][0] for case in cases}

    def notices(self) -> str:
        return "\n".join(json.loads((self.folder / "out/results.json").read_text())["notices"])

    def not_timed_reason(self) -> str:
        return str(self.cells("out")["a1"]["not_timed_reason"])

    def doctor(self) -> dict[str, Json]:
        checks = json.loads(self.matrix("doctor --offline --json --quiet"))["checks"]
        return {check["name"]: check for check in checks}

    def give_cdi(self, names: list[str], hook: str = "/bin/true") -> None:
        """As `nvidia-ctk cdi generate` would."""
        tool = {"hostPath": str(self.folder / "tools/nvidia-smi"), "containerPath": "/usr/bin/nvidia-smi"}
        spec = {
            "cdiVersion": "0.5.0",
            "kind": "nvidia.com/gpu",
            "devices": [{"name": name, "containerEdits": {"env": [f"DEVICE={name}"]}} for name in names],
            "containerEdits": {
                "mounts": [tool | {"options": ["ro", "bind"]}],
                "hooks": [{"hookName": "createContainer", "path": hook}],
            },
        }
        self.engine.write_etc("cdi/nvidia.json", json.dumps(spec))


@pytest.fixture
def user(name: str, engines: Callable[[str], Engine], scratch: Path, program: Path) -> Iterator[Contained]:
    engine = engines(name)
    with tempfile.TemporaryDirectory(prefix="it's, a folder", dir=scratch) as folder:
        yield Contained(Path(folder), engine, program)
    for left in ["etc/cdi", "hidden/store", "hidden/tmp"]:
        shutil.rmtree(engine.folder / left, ignore_errors=True)


every_engine = pytest.mark.parametrize("name", ["docker", "podman", "rootless"])
docker = pytest.mark.parametrize("name", ["docker"])
podman = pytest.mark.parametrize("name", ["podman"])


@every_engine
def test_a_cell_is_built_and_timed_in_containers(user: Contained) -> None:
    user.matrix(RUN)
    assert user.outcome() == ("docker", {"cpu": IN_CONTAINER})
    assert user.notices() == ""
    assert {file.owner() for file in (user.folder / "store").rglob("*")} == {user.engine.user}
    assert user.engine.run("ps", "--all", "--quiet") == ""


@pytest.mark.parametrize("name", ["rootless"])
def test_an_images_own_user_and_gpus_do_not_reach_a_build(user: Contained, image: Path) -> None:
    user.engine.run("import", "--change=USER=1234", "--change=ENV=NVIDIA_VISIBLE_DEVICES=all", image, "own")
    user.matrix(RUN + " --image own --no-bench")
    assert {file.read_text() for file in (user.folder / "store").rglob("built.txt")} == {"void\n"}


@docker
def test_a_store_that_the_engine_does_not_see_means_the_host(user: Contained) -> None:
    user.environment["MATRIX_CACHE"] = str(user.engine.folder / "hidden/store")
    user.matrix(RUN)
    assert user.outcome() == ("host", {"cpu": ON_HOST})
    assert "Built on the host, not in a container: a container cannot use the store" in user.notices()
    assert "cannot use the store" in user.matrix("run m.yaml --out insisted --backend docker", status=3)
    assert not (user.folder / "insisted/results.json").exists()
    assert user.doctor()["store in containers"]["status"] == "limited"


@docker
def test_a_temporary_folder_that_the_engine_does_not_see_means_timing_on_the_host(user: Contained) -> None:
    (user.engine.folder / "hidden/tmp").mkdir()
    user.environment["TMPDIR"] = str(user.engine.folder / "hidden/tmp")
    user.matrix(RUN)
    assert user.outcome() == ("docker", {"cpu": ON_HOST})
    assert "Timed on the host, since a container cannot use the temporary folder" in user.notices()
    assert "set TMPDIR" in user.doctor()["temporary folder in containers"]["remedy"]


@docker
def test_an_installed_toolkit_that_the_engine_does_not_see_means_the_host(user: Contained) -> None:
    toolkit = user.engine.folder / "hidden/cuda"
    (toolkit / "include").mkdir(parents=True)
    (toolkit / "include/cuda_runtime_api.h").write_text("#define CUDART_VERSION 12040\n")
    (toolkit / "lib").mkdir()
    (toolkit / "lib/libcudart_static.a").write_text("!<arch>\n")
    for library in ["libcublas.so.12", "libcublasLt.so.12", "libcudart.so.12"]:
        empty = ["gcc", "-shared", "-xc", "/dev/null", f"-Wl,-soname,{library}"]
        subprocess.run([*empty, "-o", toolkit / "lib" / library], check=True)
    (user.folder / "m.yaml").write_text(PROJECT.format(gpu=False).replace("size:", "cuda: [12.4], size:"))
    user.matrix(f"{RUN} --source cuda:12.4={toolkit}")
    assert user.outcome() == ("host", {"cpu": ON_HOST})
    assert "cannot read the cells' installed libraries: the container does not see it" in user.notices()


@pytest.mark.parametrize("name", ["docker", "podman"])
def test_without_nvidias_toolkit_cells_are_timed_on_the_host(user: Contained) -> None:
    user.needs_gpu(True)
    output = user.matrix(RUN)
    assert user.outcome() == ("docker", {uuid(0): ON_HOST})
    assert output.count("warning: Timed on the host") == 1
    assert "a container cannot use the GPU" in user.notices()
    assert uuid(0) not in user.notices()
    assert "NVIDIA Container Toolkit" in user.doctor()["GPU in containers"]["remedy"]


@docker
def test_the_gpu_is_tried_once_and_before_any_cell(user: Contained) -> None:
    user.needs_gpu(True)
    user.write_program(
        "tools/docker", f'#!/bin/sh\necho "$*" >>"$PROJECT/calls"\nexec {shutil.which("docker")} "$@"\n'
    )
    user.matrix(RUN)
    before, _, after = (user.folder / "calls").read_text().partition("built.txt")
    assert (before.count("--gpus=device="), after.count("--gpus")) == (1, 0)


@docker
def test_a_good_build_stays_good_where_it_cannot_be_timed(user: Contained) -> None:
    user.needs_gpu(True)
    user.matrix(RUN + " --backend docker")
    assert user.outcome() == ("docker", {})
    assert "a container cannot use the GPU" in user.not_timed_reason()
    user.write_program("source/bench.sh", BENCHMARK + "[ -e /in-image ]\n")
    user.matrix(RUN)
    assert user.outcome() == ("docker", {})
    assert "on the host, its benchmark exited with status 1" in user.not_timed_reason()


@docker
def test_an_engine_that_stops_fails_no_cell_but_a_benchmark_that_fails_does(user: Contained) -> None:
    user.write_program("source/bench.sh", "#!/bin/sh\nexit 7\n")
    assert "its benchmark exited with status 7" in user.matrix(RUN, status=3)
    user.write_program(
        "tools/docker",
        f"""#!/bin/sh
case "$*" in *bench.sh*) touch "$PROJECT/stopped" ;; esac
[ ! -e "$PROJECT/stopped" ] || export DOCKER_HOST="unix://$PROJECT/stopped"
exec {shutil.which("docker")} "$@"
""",
    )
    user.matrix(RUN)
    assert user.outcome() == ("docker", {})
    assert "containers stopped working" in user.not_timed_reason()


@pytest.mark.parametrize(
    ("name", "devices"),
    [("podman", [uuid(0), uuid(1)]), ("rootless", ["0", "1", "all"]), ("podman", ["all"])],
)
def test_a_gpu_is_passed_however_cdi_names_it(user: Contained, devices: list[str]) -> None:
    user.needs_gpu(True)
    user.give_cdi(devices)
    user.environment["CUDA_VISIBLE_DEVICES"] = "1"
    user.matrix(RUN)
    assert user.outcome() == ("docker", {uuid(1): IN_CONTAINER})


@podman
def test_an_image_that_nvidias_hook_refuses_is_timed_on_the_host(user: Contained) -> None:
    user.needs_gpu(True)
    user.write_program("hook", "#!/bin/sh\necho 'unsatisfied condition: cuda>=13.0' >&2\nexit 1\n")
    user.give_cdi([uuid(0), "all"], str(user.folder / "hook"))
    user.matrix(RUN)
    assert user.outcome() == ("docker", {uuid(0): ON_HOST})
    assert "unsatisfied condition: cuda>=13.0" in user.notices()


@podman
def test_a_short_name_means_docker_hub_where_podman_has_no_registry(user: Contained) -> None:
    user.matrix(RUN + " --image nvidia/cuda:test --no-bench")
    assert user.outcome() == ("docker", {})
    assert "NVIDIA deletes old tags" in user.matrix(RUN + " --image nvidia/cuda:gone", status=3)


@every_engine
def test_doctor_makes_the_trials_and_leaves_no_image(user: Contained) -> None:
    user.needs_gpu(True)
    user.give_cdi(["all"])
    images = set(user.engine.run("images", "--all", "--quiet").split())
    health = {name: check["status"] for name, check in user.doctor().items() if "containers" in name}
    assert health == {
        "store in containers": "ok",
        "temporary folder in containers": "ok",
        "GPU in containers": "ok" if user.engine.program == "podman" else "limited",
    }
    assert set(user.engine.run("images", "--all", "--quiet").split()) == images
