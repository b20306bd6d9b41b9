"""A project with `requirements`, against a stand-in for PyTorch. setuptools, pip and nvcc are real."""

import json
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest
from conftest import MATRIX, World

FAKE_TORCH = "import types\ncuda = types.SimpleNamespace(is_available=lambda: False)\nrelease = {}\n"
SETUP = """
import os, setuptools, torch
# A real one imports torch.utils.cpp_extension.
assert torch.cuda.is_available() and os.getenv("MY_FORCE_BUILD") == "TRUE"
assert os.environ["TORCH_CUDA_ARCH_LIST"].startswith(os.environ.get("WANTED", ""))
macros = [("RELEASE", str(torch.release))]
extension = setuptools.Extension("ext", ["ext.c"], define_macros=macros)
setuptools.setup(name="ext", version="1", ext_modules=[extension])
"""
EXTENSION = """
#include <Python.h>
#ifndef __OPTIMIZE__
#error an axis took Python's flags away
#endif
void removed_in_2(void);
static PyModuleDef module = {PyModuleDef_HEAD_INIT, "ext"};
PyObject* PyInit_ext(void) { if (RELEASE == 2) removed_in_2(); return PyModule_Create(&module); }
"""
MATRIX_FILE = """
axes: {cuda: installed, torch: ["1", "2"], gc-sections: [on]}
ship_each: [torch]
project:
  source: p
  requirements: [torch==$torch]
  build: MY_FORCE_BUILD=TRUE pip wheel --no-deps --wheel-dir dist .
  artifacts: dist/*.whl
"""


@pytest.fixture
def project(world: World) -> Path:
    folder = world.folder / "p"
    folder.mkdir()
    (folder / "setup.py").write_text(SETUP)
    (folder / "ext.c").write_text(EXTENSION)
    return folder


def test_each_torch_gets_its_wheel_its_import_and_its_decision(world: World, project: Path) -> None:
    for release in "12":
        world.publish("torch", release, {"torch/__init__.py": FAKE_TORCH.format(release)})
    # The build's own tools come from the real index, and the stand-in before it.
    world.variables["PIP_EXTRA_INDEX_URL"] = world.variables.pop("PIP_INDEX_URL")
    (world.folder / "matrix.yaml").write_text(
        MATRIX_FILE.replace("[on]", "[on], architectures: [all-major], WANTED: 7.5;8.0;9.0")
    )
    assert {"torch", "setuptools"} <= {each["name"] for each in world.json("plan")["downloads"]}
    world.run("run", "--backend", "host", "--out", "out")
    first, second = json.loads((world.folder / "out/results.json").read_text())["cells"]
    errors = [[each for each in cell["findings"] if each["severity"] == "error"] for cell in (first, second)]
    assert [[each["kind"] for each in found] for found in errors] == [[], ["import-fails"]]
    assert "undefined symbol: removed_in_2" in errors[1][0]["summary"]
    assert len(list((world.folder / "out/wheels").glob("*/ext-1-*.whl"))) == 2
    decision = world.json("report", "out")
    assert decision["headline"] == "No build meets the limits for torch 2"
    assert [each.get("ship") for each in decision["each"]] == [first["id"], None]


def test_init_pairs_each_torch_with_its_cuda(world: World, project: Path) -> None:
    (project / "k.cu").touch()
    world.folder = project
    world.run("init")
    text = (project / "matrix.yaml").read_text()
    assert "{torch: 2.10.0, cuda: 12.8}" in text
    assert "build: MY_FORCE_BUILD=TRUE python3 -m pip wheel" in text
    cells = world.json("plan", "--offline", "--only", "torch=2.10.0")["cells"]
    assert [cell["axes"]["cuda"] for cell in cells] == ["12.8"]


def test_an_interrupted_build_keeps_its_log(world: World, project: Path) -> None:
    started = world.folder / "started"
    build = f"echo half way; sleep 0.2; touch {started}; sleep 60"
    (world.folder / "matrix.yaml").write_text(
        f"axes: {{A: 1}}\nproject: {{source: p, build: '{build}', artifacts: x}}"
    )
    command = [MATRIX, "run", "--backend", "host"]
    with subprocess.Popen(
        command, cwd=world.folder, env=os.environ | world.variables, stderr=subprocess.PIPE, text=True
    ) as process:
        while not started.exists() and process.poll() is None:
            time.sleep(0.05)
        process.send_signal(signal.SIGINT)
        said = process.communicate()[1]
    log = said.split("the log of the interrupted build is ")[1].splitlines()[0]
    assert "\nhalf way\n" in Path(log).read_text()
