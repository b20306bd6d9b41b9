"""`matrix run -- COMMAND`: whose libraries run, and what is said of it."""

import json
import shutil
import sys
from pathlib import Path
from typing import Any

import pytest
from conftest import TESTS, World, compile_c

BOTH = ("9.1.0", "9.2.0")


def loaded(cell: Any) -> list[tuple[str, str, bool]]:
    return [(each["name"], each["version"], each["from_cell"]) for each in cell["provenance"]["loaded"]]


def test_without_a_gpu_each_cell_runs_once_with_its_own_library(world: World) -> None:
    (world.folder / "matrix.yaml").write_text("this is not read")
    cells = world.json("run", *world.cudnns(*BOTH), "--", "./app")["cells"]
    assert world.seen() == ["90100", "90200"]
    assert [loaded(cell) for cell in cells] == [[("cudnn", version, True)] for version in BOTH]
    assert all(cell["timings"] == [] and "no NVIDIA GPU" in cell["not_timed_reason"] for cell in cells)
    assert cells[1]["provenance"]["reproduce"].endswith("-- ./app")


@pytest.mark.parametrize("name", ["libcudnn.so.9", "libcudnn.so", "libcudnn-74a4c495.so.9.0.0"])
def test_a_child_that_opens_its_copy_by_path_gets_the_cells(world: World, name: str) -> None:
    shutil.copy(world.own / "libcudnn.so.9", world.folder / name)
    child = f"import ctypes; print(ctypes.CDLL('./{name}').cudnnGetVersion(), file=open('seen', 'a'))"
    world.run("run", *world.cudnns(*BOTH), "--", "sh", "-c", '"$0" -c "$1"; true', sys.executable, child)
    assert world.seen() == ["90100", "90200"]


def test_a_swap_that_cannot_hold_leaves_the_cell_without_a_time(world: World) -> None:
    world.add_gpu()
    compile_c(world.folder / "static", "unsigned long cudnnGetVersion(void) { return 80005; } int main() {}")
    missing = compile_c(world.folder / "new/libcudnn.so.9", "void cudnnNew(void) {}")
    compile_c(world.folder / "newer", "void cudnnNew(void); int main() { cudnnNew(); }", missing)
    for version, command, reason in [
        ("8.9.7", "./app", "it loaded cuDNN 9.0.0 (libcudnn.so.9), and the cell's 8.9.7 cannot take"),
        ("9.1.0", "./static", "static has cuDNN 8.0.5 linked in statically"),
        ("9.1.0", "true", "never loaded cuDNN"),
        ("9.1.0", "./newer", "undefined symbol: cudnnNew"),
    ]:
        (cell,) = world.json("run", *world.cudnns(version), "--", command, status=3)["cells"]
        assert reason in cell["reason"]
        assert (cell["status"], cell["timings"][0]["cases"]) == ("failed", [])


def test_a_cuda_that_only_chooses_the_build_of_cudnn_need_not_be_loaded(world: World) -> None:
    world.run("run", *world.cudnns("9.19.0"), "--axis", "cuda=installed", "--", "./app")
    assert world.seen() == ["91900"]
    (cell,) = world.json("run", "--axis", "cuda=installed", "--", "./app", status=3)["cells"]
    assert "never loaded CUDA" in cell["reason"]


def test_a_dropped_part_is_slower_with_its_kernel_and_cause(world: World) -> None:
    world.add_gpu()
    said = world.run("run", *world.cudnns("9.1.0"), "--axis", "drop=none,heuristic", "--", "./app")
    assert "Avoid drop heuristic" in said
    assert "does not ship libcudnn_heuristic" in said
    assert "It ran fallback_kernel, where the baseline ran fast_kernel" in said
    assert "Its values were not checked" in said
    whole, dropped = json.loads((world.folder / "reports/runs/program/results.json").read_text())["cells"]
    assert dropped["timings"][0]["cases"][0]["comparison"]["ratio"] == pytest.approx(9)
    assert whole["size"]["shipped_bytes"] - dropped["size"]["shipped_bytes"] > 100_000


def test_two_steady_cells_take_eight_runs_and_the_faster_is_chosen(world: World) -> None:
    world.add_gpu()
    said = world.run("run", *world.cudnns(*BOTH, slow="9.1.0"), "--", "sh", "-c", "./app; sleep 0.7")
    assert sorted(world.seen()) == ["90100"] * 4 + ["90200"] * 4
    assert "Ship cudnn 9.2.0" in said
    assert "Why cudnn 9.2.0 is faster" in said


def test_the_gates_fail_a_program_that_got_slower(world: World) -> None:
    world.add_gpu()
    said = world.run("run", *world.cudnns(*BOTH, slow="9.2.0"), "--check", "--", "./app", status=1)
    assert "1 failed" in said
    assert "GPU time" in (world.folder / "reports/runs/program/gates.md").read_text()


def test_a_part_of_a_long_run_is_chosen_by_what_it_prints(world: World) -> None:
    world.add_gpu()
    source = """#include <stdio.h>
        #include <unistd.h>
        void fake_kernel(const char*, unsigned, _Bool);
        int main() { for (int i = 0;; ++i) {
          printf("step %d\\n", i); usleep(60000);
          fake_kernel(i < 2 ? "tuning" : "steady", 100, 0); usleep(60000);
        } }"""
    compile_c(world.folder / "train", source, world.cupti)
    window = ["--from", "step 2", "--until", "step 5", "--processes", "1"]
    (cell,) = world.json("run", "--axis", "A=1", *window, "--", "./train")["cells"]
    gpu, wall = cell["timings"][0]["cases"]
    assert [(kernel["name"], kernel["launches"]) for kernel in gpu["kernels"]] == [("steady", 3)]
    assert 0.3e6 < wall["median_us"] < 0.6e6
    (cell,) = world.json("run", "--axis", "A=1", *window, "--", "./app", status=3)["cells"]
    assert "never printed 'step 2'" in cell["reason"]


@pytest.mark.parametrize("flags", ["-fsanitize=address", "jemalloc-sized", "tsan-sized"])
def test_tracing_lets_allocators_and_sanitizers_start(world: World, flags: str) -> None:
    world.add_gpu()
    if not flags.startswith("-"):
        size = 2600 if flags == "jemalloc-sized" else 800_000
        state = (
            f'__attribute__((tls_model("initial-exec"))) __thread char c[{size}]; char* at() {{ return c; }}'
        )
        flags = f"-Wl,--no-as-needed,{compile_c(world.folder / 'libt.so', state)},-rpath,{world.folder}"
    source = 'void fake_kernel(const char*, unsigned, _Bool); int main() { fake_kernel("k", 100, 0); }'
    compile_c(world.folder / "program", source, flags, world.cupti)
    (cell,) = world.json("run", "--axis", "A=1", "--", "./program")["cells"]
    assert cell["timings"][0]["cases"][0]["median_us"] == 100


@pytest.mark.parametrize("command", [["run", "--axis", "A=1"], ["capture", "--stop-after", "1s"]])
def test_nothing_outlives_its_run(world: World, command: list[str]) -> None:
    waits = command[0] == "capture"
    script = ("env -i" if waits else "setsid") + " sleep 60 & echo $! >child" + "; wait" * waits
    world.run(*command, "--", "sh", "-c", script, status=2 if waits else 0)
    status = Path(f"/proc/{(world.folder / 'child').read_text().strip()}/status")
    assert not status.exists() or "zombie" in status.read_text()


def publish_greeters(world: World, *versions: str) -> None:
    for version in versions:
        module = f"def main():\n    print('{version}', file=open('seen', 'a'))\n"
        scripts = "[console_scripts]\ngreet = greeter:main\n"
        world.publish("greeter", version, {"greeter.py": module, "INFO/entry_points.txt": scripts})


def test_requirements_give_each_cell_a_locked_environment(world: World) -> None:
    publish_greeters(world, "1.0", "2.0")
    matrix = "axes: {greeter: ['1', '2']}\nprogram: {command: greet, requirements: ['greeter==$greeter.*']}\n"
    (world.folder / "matrix.yaml").write_text(matrix)
    downloads = world.json("plan")["downloads"]
    assert [(each["name"], each["version"]) for each in downloads] == [("greeter", "1.0"), ("greeter", "2.0")]
    world.run("run", "--lock", "my.lock")
    assert world.json("plan")["downloads"] == []
    assert str(world.folder) not in (world.folder / "my.lock").read_text()
    publish_greeters(world, "2.1")
    world.run(
        "run", "--lock", "my.lock", "--refresh", "--", sys.executable, "-c", "import greeter; greeter.main()"
    )
    world.run("run", "--refresh")
    assert world.seen() == ["1.0", "2.0", "1.0", "2.0", "1.0", "2.1"]


def test_another_library_comes_from_its_wheel(world: World) -> None:
    for version in ("2.27.3", "2.28.9"):
        library = compile_c(world.folder / version / "libnccl.so.2", f'const char* release = "{version}";')
        files: dict[str, str | bytes] = {"nvidia/nccl/lib/libnccl.so.2": library.read_bytes()}
        world.publish("nvidia_nccl_cu13", version, files, "manylinux2014_x86_64")
    source = """#include <stdio.h>
        extern const char* release;
        int main() { fprintf(fopen("seen", "a"), "%s ", release); }"""
    compile_c(world.folder / "ring", source, library, f"-Wl,--disable-new-dtags,-rpath,{library.parent}")
    cells = world.json("run", "--axis", "nccl=2.27,2.28", "--", "./ring")["cells"]
    assert world.seen() == ["2.27.3", "2.28.9"]
    assert [loaded(cell) for cell in cells] == [[("nccl", version, True)] for version in world.seen()]


def test_a_bundle_carries_the_libraries_and_the_packages(world: World) -> None:
    publish_greeters(world, "1.0")
    world.variables["CXX"] = "false"
    world.run(
        "bundle",
        *world.cudnns(*BOTH, slow="9.2.0"),
        "--requirement",
        "greeter",
        "--out",
        "bundle",
        "--",
        "sh",
        "-ec",
        "greet; ./app",
    )
    shutil.rmtree(world.folder / "store")
    world.add_gpu()
    cells = world.json("bench", "bundle")["cells"]
    assert set(world.seen()) == {"1.0", "90100", "90200"}
    assert cells[1]["timings"][0]["cases"][0]["comparison"]["verdict"] == "slower"
    assert loaded(cells[1]) == [("cudnn", "9.2.0", True)]


def test_a_stored_bundle_of_format_3_runs(world: World) -> None:
    world.add_gpu()
    cells = world.json("bench", TESTS / "data/bundle-3", "--processes", "1")["cells"]
    assert [cell["status"] for cell in cells] == ["ok", "ok"]
    assert set(world.seen()) == {"1.0", "2.0"}


def test_a_projects_benchmark_loads_the_cells_cudnn_too(world: World) -> None:
    versions = ("9.14.0", "9.19.0")
    (world.folder / "p").mkdir()
    (world.folder / "p/note.txt").touch()
    benchmark = f"{{gpu: false, command: 'cd {world.folder} && ./app && echo \"conv: 1 ms\"'}}"
    project = f"{{source: p, build: 'true', artifacts: note.txt, libraries: [], benchmark: {benchmark}}}"
    (world.folder / "m.yaml").write_text(f"axes: {{cuda: installed}}\nproject: {project}\n")
    cells = world.json("run", "m.yaml", *world.cudnns(*versions), "--backend", "host")["cells"]
    assert set(world.seen()) == {"91400", "91900"}
    assert [loaded(cell)[0] for cell in cells] == [("cudnn", version, True) for version in versions]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--axis", "torch=2.10,2.11", "--", "true"], "add the requirement 'torch==$torch'"),
        (["--axis", "link=static", "--", "true"], "a program has none"),
        (["--axis", "cudnn", "--", "true"], "not NAME=VALUE"),
        (["--axis", "cudnn=9,9", "--", "true"], "twice"),
        (["--axis", "A=1", "--requirement", "torch==$B", "--", "true"], "names no axis"),
        (["--axis", "cudnn=9.1", "python", "train.py"], "goes after --"),
        (["--axis", "cudnn=9.1"], "give your own command after --"),
        (["--axis", "A=1", "--backend", "docker", "--", "true"], "runs on this machine"),
    ],
)
def test_a_mistake_is_named_before_anything_runs(world: World, words: list[str], message: str) -> None:
    assert message in world.run("run", *words, status=2)
