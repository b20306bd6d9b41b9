"""Stand-ins for cuDNN, the GPU and a package index. The loader, uv and the programs are real."""

import json
import os
import subprocess
import zipfile
from pathlib import Path
from typing import Any

import pytest

MATRIX = os.environ["MATRIX"]
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
TESTS = Path(__file__).parents[2]
# Like cuDNN, it opens a part by name, and falls back in silence without it.
FAKE_CUDNN = """
#include <dlfcn.h>
unsigned long cudnnGetVersion(void) { return NUMBER; }
void fake_kernel(const char*, unsigned, _Bool);
void cudnnConvolve(void) {
  if (dlopen("libcudnn_heuristic.so." MAJOR, RTLD_NOW)) fake_kernel("fast_kernel", MICROSECONDS, 0);
  else fake_kernel("fallback_kernel", 900, 0);
}
"""
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>
unsigned long cudnnGetVersion(void);
void cudnnConvolve(void);
int main(int count, char** words) {
  FILE* seen = fopen("seen", "a");
  fprintf(seen, "%lu\\n", cudnnGetVersion());
  fclose(seen);
  cudnnConvolve();
  return count > 1 && cudnnGetVersion() >= atol(words[1]);
}
"""


def compile_c(out: Path, source: str, *flags: object) -> Path:
    out.parent.mkdir(parents=True, exist_ok=True)
    if ".so" in out.name:
        flags = ("-shared", "-fPIC", f"-Wl,-soname,{out.name}", *flags)
    command = ["cc", "-O2", "-xc", "-", "-xnone", *map(str, flags), "-o", str(out)]
    subprocess.run(command, input=source, text=True, check=True)
    return out


def write_wheel(
    folder: Path, name: str, version: str, files: dict[str, str | bytes], tag: str = "any"
) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    info = f"{name}-{version}.dist-info/"
    path = folder / f"{name}-{version}-py3-none-{tag}.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for member, content in files.items():
            wheel.writestr(member.replace("INFO/", info), content)
        wheel.writestr(info + "METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n")
        wheel.writestr(info + "WHEEL", f"Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-{tag}\n")
        wheel.writestr(info + "RECORD", "")
    return path


class World:
    """A user's folder, with `./app`, which finds its own cuDNN 9.0.0 through an RPATH."""

    def __init__(self, shared: Path, folder: Path) -> None:
        self.shared, self.folder = shared, folder
        self.variables = {"MATRIX_CACHE": str(folder / "store"), "UV_CACHE_DIR": str(folder / "uv")}
        self.variables |= {"PIP_FIND_LINKS": "", "PIP_INDEX_URL": (folder / "index").as_uri()}
        self.variables |= {"PATH": f"{shared}/no-gpu:{os.environ['PATH']}", "MATRIX_CUPTI": str(self.cupti)}
        self.own = self.cudnn("9.0.0") / "lib"
        if not (shared / "app").exists():
            linking = f"-Wl,--disable-new-dtags,-rpath,{self.own}"
            compile_c(shared / "app", PROGRAM, self.own / "libcudnn.so.9", linking)
        (folder / "app").symlink_to(shared / "app")

    @property
    def cupti(self) -> Path:
        return self.shared / "libcupti.so"

    def cudnn(self, version: str, microseconds: int = 100) -> Path:
        folder = self.shared / f"cudnn-{version}-{microseconds}"
        if folder.exists():
            return folder
        major, minor, patch = map(int, version.split("."))
        number = major * (10_000 if major >= 9 else 1000) + minor * 100 + patch
        defines = [f"-DNUMBER={number}", f'-DMAJOR="{major}"', f"-DMICROSECONDS={microseconds}"]
        compile_c(
            folder / f"lib/libcudnn.so.{major}",
            FAKE_CUDNN,
            *defines,
            self.cupti,
            "-ldl",
            "-Wl,-rpath,$ORIGIN",
        )
        compile_c(folder / f"lib/libcudnn_heuristic.so.{major}", "char rules[100000] = {1};")
        (folder / "include").mkdir()
        macros = {"MAJOR": major, "MINOR": minor, "PATCHLEVEL": patch}
        (folder / "include/cudnn.h").write_text(
            "".join(f"#define CUDNN_{k} {v}\n" for k, v in macros.items())
        )
        return folder

    def cudnns(self, *versions: str, slow: str = "") -> list[str]:
        sources = [
            f"--source=cudnn:{each}={self.cudnn(each, 300 if each == slow else 100)}" for each in versions
        ]
        return ["--axis", "cudnn=" + ",".join(versions), *sources]

    def publish(self, name: str, version: str, files: dict[str, str | bytes], tag: str = "any") -> None:
        page = self.folder / "index" / name.replace("_", "-")
        write_wheel(page, name, version, files, tag)
        links = [f'<a href="{wheel.name}">{wheel.name}</a>' for wheel in page.glob("*.whl")]
        (page / "index.html").write_text("\n".join(links))

    def add_gpu(self) -> None:
        self.variables["PATH"] = f"{self.shared}/gpu:{self.variables['PATH']}"
        # Nothing can be replayed on a stand-in, so no time goes into compiling for that.
        self.variables["CXX"] = "false"

    def run(self, *words: object, status: int = 0) -> str:
        environment = os.environ | self.variables
        done = subprocess.run(
            [MATRIX, *map(str, words)], cwd=self.folder, env=environment, capture_output=True, text=True
        )
        assert done.returncode == status, done.stdout + done.stderr
        return done.stdout if status != 2 else done.stderr

    def json(self, command: str, *words: object, status: int = 0) -> Any:
        return json.loads(self.run(command, "--json", *words, status=status))

    def seen(self) -> list[str]:
        return (self.folder / "seen").read_text().split()


@pytest.fixture(scope="session")
def shared(tmp_path_factory: pytest.TempPathFactory) -> Path:
    folder = tmp_path_factory.mktemp("shared")
    source = TESTS / "package/prune/fake_cupti.cpp"
    subprocess.run(
        ["c++", "-shared", "-fPIC", f"-I{CUDA}/include", source, "-ldl", "-o", folder / "libcupti.so"],
        check=True,
    )
    for name, script in {"gpu": 'echo "0, GPU-0, Fake GPU, 580.1, 1, 1, 1, 9.0"', "no-gpu": "exit 9"}.items():
        (folder / name).mkdir()
        (folder / name / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (folder / name / "nvidia-smi").chmod(0o755)
    return folder


@pytest.fixture
def world(shared: Path, tmp_path: Path) -> World:
    return World(shared, tmp_path)
