"""A company's server, with stand-ins for NVIDIA's packages in each registry's layout, and a user behind it.

Each registry's address starts out on this server, so no test reaches another.
"""

import base64
import hashlib
import io
import json
import lzma
import os
import ssl
import subprocess
import tarfile
import tempfile
import threading
import zipfile
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

MATRIX = os.environ["MATRIX"]
SECRET = "hunter2"
Files = dict[str, bytes]


@cache
def library(name: str, cpu: str, static: bool = False) -> bytes:
    """A stand-in with one function, NAMEAnswer."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "a.c").write_text(f"int {name}Answer(void) {{ return 1; }}")
        link = "ar rc out a.o" if static else f"$CC -shared a.o -Wl,-soname,lib{name}.so.11 -o out"
        script = f"CC={cpu}-linux-gnu-gcc; $CC -fPIC -c a.c; {link}"
        subprocess.run(["sh", "-ec", script], cwd=folder, check=True)
        return Path(folder, "out").read_bytes()


def shared(cpu: str, *names: str) -> Files:
    return {f"lib/lib{name}.so.11": library(name, cpu) for name in names}


CUDA_HEADER = {"include/cuda_runtime_api.h": b"#define CUDART_VERSION 11080\n"}


def cudnn_header(version: str) -> Files:
    parts = zip(("MAJOR", "MINOR", "PATCHLEVEL"), version.split("."), strict=False)
    return {"include/cudnn.h": "".join(f"#define CUDNN_{name} {part}\n" for name, part in parts).encode()}


def as_zip(files: Files) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return packed.getvalue()


def as_tar(files: Files) -> bytes:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:bz2") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content))
    return packed.getvalue()


def as_deb(files: Files) -> bytes:
    members = {"debian-binary": b"2.0\n", "data.tar.bz2": as_tar({f"./usr/{n}": c for n, c in files.items()})}
    return b"!<arch>\n" + b"".join(
        f"{name:16}{0:<12}{0:<6}{0:<6}{644:<8}{len(content):<10}`\n".encode()
        + content
        + b"\n" * (len(content) % 2)
        for name, content in members.items()
    )


def sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


class Server:
    """Below /private it asks for a password. A conda token, /t/TOKEN, stands for /private too."""

    def __init__(self, certificate: Path | None = None) -> None:
        self.files: Files = {}
        self.refused: list[str] = []
        self.requests: list[str] = []
        server = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                server.requests.append(self.path)
                status, content = server.answer(self.path, self.headers.get("Authorization", ""))
                self.send_response(status)
                self.send_header("Content-Length", str(len(content)))
                self.end_headers()
                self.wfile.write(content)

            def log_message(self, *_: object) -> None:
                pass

        self.http = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.http.socket = context.wrap_socket(self.http.socket, server_side=True)
        self.url = f"{'https' if certificate else 'http'}://127.0.0.1:{self.http.server_port}"
        self.private = self.url.replace("//", f"//me@corp:{SECRET}@") + "/private"
        threading.Thread(target=self.http.serve_forever, args=(0.01,), daemon=True).start()

    def answer(self, path: str, authorization: str) -> tuple[int, bytes]:
        password = base64.b64encode(f"me@corp:{SECRET}".encode()).decode()
        if path.startswith("/private") and authorization != f"Basic {password}":
            return 401, b""
        path = path.replace(f"/t/{SECRET}/", "/private/")
        if path in self.files:
            return 200, self.files[path]
        # As a bucket does that may not be listed.
        return 403 if path.startswith(tuple(self.refused)) else 404, b""

    def add_wheel(
        self, index: str, project: str, version: str, files: Files, tag: str = "x86_64", more: str = ""
    ) -> None:
        platform = tag if tag == "any" else f"manylinux2014_{tag}"
        name = f"{project.replace('-', '_')}-{version}-py3-none-{platform}.whl"
        wheel = self.files[f"{index}/files/{name}"] = as_zip(files)
        link = f'<a href="{self.url}{index}/files/{name}#sha256={sha256(wheel)}" {more}>{name}</a>\n'
        self.files[f"{index}/{project}/"] = self.files.get(f"{index}/{project}/", b"") + link.encode()

    def add_toolkit_wheels(self, index: str, cpus: tuple[str, ...] = ("x86_64",)) -> None:
        """CUDA 11.8, and a newer cuBLAS that is no part of it."""
        pins = {
            "cuda-runtime": "11.8.89",
            "cuda-nvcc": "11.8.89",
            "cublas": "11.11.3.6",
            "cufft": "10.9.0.58",
        }
        metadata = "".join(
            f"Requires-Dist: nvidia-{n}-cu11=={v}.*; extra == 'all'\n" for n, v in pins.items()
        )
        self.add_wheel(index, "cuda-toolkit", "11.8.0", {"a.dist-info/METADATA": metadata.encode()}, "any")
        for cpu in cpus:
            contents = {
                "cuda-runtime": CUDA_HEADER | shared(cpu, "cudart"),
                "cuda-nvcc": {"include/crt/host_defines.h": b""},
                "cublas": shared(cpu, "cublas", "cublasLt"),
                "cufft": shared(cpu, "cufft"),
            }
            for name, files in contents.items():
                below = {f"nvidia/{name}/{place}": content for place, content in files.items()}
                self.add_wheel(index, f"nvidia-{name}-cu11", pins[name], below, cpu)
            self.add_wheel(index, "nvidia-cublas-cu11", "11.12.0.1", {}, cpu)

    def add_channel(
        self, channel: str, platform: str = "linux-64", builds: tuple[str, ...] = ("sbsa",)
    ) -> None:
        """cuDNN 8.9.7. Each build has a higher number than the one before."""
        package = as_tar(cudnn_header("8.9.7"))
        records = {}
        for number, build in enumerate(builds):
            name = f"cudnn-8.9.7.29-{build}.tar.bz2"
            self.files[f"{channel}/{platform}/{name}"] = package
            records[name] = {
                "name": "cudnn",
                "version": "8.9.7.29",
                "build_number": number,
                "sha256": sha256(package),
                "depends": ["cuda-version >=11.0,<12", f"arm-variant * {build}"],
            }
        self.files[f"{channel}/{platform}/repodata.json"] = json.dumps({"packages": records}).encode()
        self.files[f"{channel}/noarch/repodata.json"] = b"{}"


def debian_release(name: str, version: str, cpus: tuple[str, ...] = ("x86_64",)) -> Files:
    """A mirror's files for one release. The toolkit's headers say 11.8 whatever the version."""
    files: Files = {}
    release = "Origin: Debian\nLabel: Debian\nSHA256:\n"
    for cpu in cpus:
        debian_cpu = "arm64" if cpu == "aarch64" else "amd64"
        archives = {f"lib/lib{n}_static.a": library(n, cpu, True) for n in ("cudart", "cublas", "cublasLt")}
        parts = {
            "non-free": {
                "nvidia-cuda-dev": CUDA_HEADER | archives,
                "libcublas11": shared(cpu, "cublas"),
                "libcublaslt11": shared(cpu, "cublasLt"),
                "nvidia-cuda-toolkit": {"bin/nvprune": cpu.encode()},
            },
            "main": {"libother": {}, "libcu++-dev": {"include/nv/target": b""}},
        }
        for part, packages in parts.items():
            index = ""
            for package, content in packages.items():
                place = f"pool/{package}_{version}_{debian_cpu}.deb"
                files[place] = as_deb(content)
                index += f"Package: {package}\nVersion: {version}-1\nFilename: {place}\n"
                index += f"SHA256: {sha256(files[place])}\n\n"
            packed = files[f"dists/{name}/{part}/binary-{debian_cpu}/Packages.xz"] = lzma.compress(
                index.encode()
            )
            release += f" {sha256(packed)}\n"
    return files | {f"dists/{name}/InRelease": release.encode()}


class User:
    def __init__(self, folder: Path, server: Server) -> None:
        self.home = folder / "home"
        self.work = folder / "work"
        self.said = ""
        server.add_channel("/empty", builds=())
        self.environment = {
            "PATH": os.environ["PATH"] + f":{Path(MATRIX).parents[1]}/env/bin",
            "HOME": str(self.home),
            "MATRIX_CACHE": str(self.work / "store"),
            "MATRIX_APT_MIRROR": f"{server.url}/empty",
            "MATRIX_CONDA_CHANNEL": f"{server.url}/empty",
            "MATRIX_NVIDIA_MIRROR": f"{server.url}/nvidia",
            "PIP_INDEX_URL": f"{server.url}/simple",
        }

    def write(self, files: Files) -> None:
        for name, content in files.items():
            (self.home / name).parent.mkdir(parents=True, exist_ok=True)
            (self.home / name).write_bytes(content)

    def run(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        self.work.mkdir(exist_ok=True)
        done = subprocess.run(
            [MATRIX, *arguments],
            env=self.environment,
            cwd=self.work,
            capture_output=True,
            text=True,
            check=False,
        )
        self.said += done.stdout + done.stderr
        return done

    def matrix(self, command: str, text: str, *flags: str) -> Any:
        self.write({"m.yaml": text.encode()})
        done = self.run(command, str(self.home / "m.yaml"), "--json", "--backend", "host", *flags)
        assert done.stdout, done.stderr
        return json.loads(done.stdout)

    def secret_stayed_at_home(self) -> bool:
        written = b"".join(file.read_bytes() for file in self.work.rglob("*") if file.is_file())
        return SECRET not in self.said and SECRET.encode() not in written
