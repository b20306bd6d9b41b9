"""A virtual environment in small: an application, and libraries that are named like NVIDIA's.

Each library stands for one way of being used. fake_cupti.cpp stands in for the GPU.
"""

import base64
import csv
import hashlib
import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any

MATRIX = os.environ["MATRIX"]
CUDA = Path(os.environ.get("CUDA_HOME", "/usr/local/cuda"))
SITE = f"lib/python3.{sys.version_info.minor}/site-packages"
PADDING = 'asm(".section .rodata\\n.incbin \\"noise\\"\\n.text");\n'
LIBRARIES = {
    # Only linked to. Its constructor calls it, it has two versions of a function, and it exports a part of
    # the C++ library, as cuFile does.
    "libcufft.so.12": """
        int cufftVersion(void) { return 12; }
        int old_plan(void) { return 1; }
        int new_plan(void) { return 2; }
        asm(".symver old_plan,cufftPlan@V1\\n.symver new_plan,cufftPlan@@V2");
        void _ZSt9terminatev(void) {}
        int cufftTable[4] = {5};
        __attribute__((constructor)) static void start(void) { cufftVersion(); }""",
    # Called through the GOT. It finds its own file by a function's address.
    "libcublas.so.13": """
        int cublasWork(void) {
          Dl_info own;
          return dladdr(cublasWork, &own) && strstr(own.dli_fname, "cublas");
        }""",
    # Called only by a child, which is then killed.
    "libcusparse.so.12": "int cusparseWork(void) { return 1; }",
    # Only its data is read: by a relocation, and through dlsym.
    "libcurand.so.10": "int curandSeed = 7;",
    "libnccl.so.2": "static int work(void) { return 1; } int (*ncclPlugin)(void) = work;",
    # cuDNN's engines register themselves, and nothing calls them by name.
    "libcudnn_graph.so.9": """
        static int engines;
        void _ZN5cudnn3addEv(void) { ++engines; }
        int cudnnEngines(void) { return engines; }""",
    "libcudnn_heuristic.so.9": """
        void _ZN5cudnn3addEv(void);
        __attribute__((constructor)) static void start(void) { _ZN5cudnn3addEv(); }""",
    # Never opened.
    "libcudnn_ops.so.9": "int cudnnLevel = 3; __thread int cudnnLast;",
    "libcudnn_adv.so.9": """
        extern int cudnnLevel; extern __thread int cudnnLast;
        int cudnnRnn(void) { return cudnnLevel + cudnnLast; }""",
}
NEEDS = {"libcudnn_heuristic.so.9": "-l:libcudnn_graph.so.9", "libcudnn_adv.so.9": "-l:libcudnn_ops.so.9"}
HEADERS = "#define _GNU_SOURCE\n" + "".join(
    f"#include <{name}.h>\n" for name in ["dlfcn", "signal", "stdio", "string", "sys/wait", "unistd"]
)
APPLICATION = """
extern const char kernel[] __attribute__((visibility("hidden")));
asm(".pushsection .nv_fatbin,\\"a\\"\\n.balign 8\\nkernel: .incbin \\"kernel.fatbin\\"\\n.popsection");
_Bool fake_launch(const char*, const char*, unsigned);
int cufftPlan(void), cublasWork(void), cudnnEngines(void);
extern int curandSeed;
static void* find(const char* library, const char* name) {
  void* const handle = dlopen(library, RTLD_NOW);
  return handle ? dlsym(handle, name) : 0;
}
int work(const char* more) {
  int (*const sparse)(void) = find("libcusparse.so.12", "cusparseWork");
  if (!fork()) sparse(), raise(SIGKILL);
  wait(0);
  find("libcudnn_heuristic.so.9", "nothing");
  int (**const plugin)(void) = find("libnccl.so.2", "ncclPlugin");
  printf("%d %d %d %d\\n", cublasWork(), curandSeed, cudnnEngines(), plugin ? (*plugin)() : 0);
  if (!strcmp(more, "fft")) printf("plan %d\\n", cufftPlan());
  // These two would go on in silence without what they look for.
  if (!strcmp(more, "table")) printf("table %d\\n", find("libcufft.so.12", "cufftTable") != 0);
  if (!strcmp(more, "rnn")) printf("rnn %d\\n", find("libcudnn_adv.so.9", "cudnnRnn") != 0);
  return !fake_launch(kernel, "kernel", 100);
}
"""
BUILD = f"""
echo 'extern "C" __global__ void kernel(float* v) {{ _Pragma("unroll")
  for (int i = 0; i < 400; ++i) v[i] *= v[i + threadIdx.x]; }}' >kernel.cu
{CUDA}/bin/nvcc -fatbin -no-compress kernel.cu -o kernel.fatbin \
  -gencode arch=compute_80,code=sm_80 -gencode arch=compute_90,code=sm_90
c++ -shared -fPIC -I{CUDA}/include {Path(__file__).parent}/fake_cupti.cpp -o $NVIDIA/libcupti.so -ldl
cc -shared -fPIC -fno-plt app.c -o $APP/libapp.so -ldl -L$NVIDIA -lcupti \
  '-Wl,-z,now,-rpath,$ORIGIN/../nvidia' \
  -l:libcufft.so.12 -l:libcublas.so.13 -l:libcurand.so.10 -l:libcudnn_graph.so.9
cc -shared plain.c -o $APP/libplain.so
cp $APP/libplain.so $APP/libcopy.so
echo 'int work(const char*); int main(int n, char** words) {{ return work(n > 1 ? words[1] : ""); }}' >main.c
cc main.c -o $APP/work -L$APP -lapp '-Wl,-rpath,$ORIGIN' -Wl,-rpath-link,$NVIDIA
printf '#!/bin/sh\\necho "0, GPU-0, Fake GPU, 580.1, 1, 1, 1, 9.0"\\n' >tools/nvidia-smi
chmod +x tools/nvidia-smi
"""
STUBS = {"libcufft.so.12": "never called"} | dict.fromkeys(
    ["libcudnn_ops.so.9", "libcudnn_adv.so.9"], "never opened"
)
PRINTED = "1 7 1 1\n"


def record_row(site: Path, name: str) -> list[str]:
    content = (site / name).read_bytes()
    digest = base64.urlsafe_b64encode(hashlib.sha256(content).digest()).decode().rstrip("=")
    return [name, f"sha256={digest}", str(len(content))]


def add_package(site: Path, name: str, files: list[str], licence: str) -> None:
    info = f"{name}-1.0.dist-info"
    (site / info).mkdir()
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\nLicense: {licence}\n"
    (site / info / "METADATA").write_text(metadata)
    rows = [record_row(site, file) for file in [*files, f"{info}/METADATA"]]
    with (site / info / "RECORD").open("w", newline="") as record:
        csv.writer(record).writerows([*rows, [f"{info}/RECORD", "", ""]])


def build(folder: Path, environment: str = "env") -> Path:
    """Makes the environment in that folder, and tools/ with a stand-in for nvidia-smi."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / environment], check=True)
    site = folder / environment / SITE
    for each in [site / "nvidia", site / "app", folder / "tools"]:
        each.mkdir()
    (folder / "noise").write_bytes(hashlib.shake_128().digest(30_000))
    (folder / "versions").write_text("V1 {}; V2 { global: cufft*; } V1;")
    for name, code in LIBRARIES.items():
        flags = f"-Wl,-soname,{name},-rpath,$ORIGIN -L{site}/nvidia {NEEDS.get(name, '')} -ldl".split()
        flags += ["-Wl,--version-script=versions"] if "cufft" in name else []
        command = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", site / "nvidia" / name, *flags]
        subprocess.run(command, input=HEADERS + PADDING + code, text=True, cwd=folder, check=True)
    (folder / "app.c").write_text(HEADERS + APPLICATION)
    (folder / "plain.c").write_text(PADDING)
    variables = os.environ | {"NVIDIA": f"{site}/nvidia", "APP": f"{site}/app"}
    subprocess.run(["sh", "-ec", BUILD], cwd=folder, env=variables, check=True)
    script = folder / environment / "bin/where"
    script.write_text(f"#!{folder}/{environment}/bin/python\nimport sys\nprint(sys.prefix)\n")
    script.chmod(0o755)
    own, nvidias = ([f"{name}/{file.name}" for file in (site / name).iterdir()] for name in ["app", "nvidia"])
    add_package(site, "app", [*own, "../../../bin/where"], "MIT")
    add_package(site, "nvidia_cufft", [name for name in nvidias if "cufft" in name], "NVIDIA Proprietary")
    add_package(site, "nvidia_rest", [name for name in nvidias if "cufft" not in name], "NVIDIA Proprietary")
    return folder


def run(*words: object, **options: Any) -> subprocess.CompletedProcess[str]:
    return subprocess.run(list(map(str, words)), capture_output=True, text=True, **options)


def prune(*words: object, status: int = 0, gpu: Path | None = None, **variables: str) -> Any:
    """Gives the report, or else the error. `gpu` is the folder that was built."""
    path = {"PATH": f"{gpu}/tools:{os.environ['PATH']}"} if gpu else {}
    done = run(MATRIX, "prune", "--json", *words, env=os.environ | path | variables)
    assert done.returncode == status, done.stdout + done.stderr
    return json.loads(done.stdout) if status < 2 else done.stderr


def treated(report: Any, treatment: str) -> dict[str, str]:
    return {
        Path(file["name"]).name: file["reason"] for file in report["files"] if file["treatment"] == treatment
    }


def assert_true_records(site: Path) -> None:
    records = list(site.glob("*.dist-info/RECORD"))
    assert records
    for record in records:
        for row in csv.reader(record.read_text().splitlines()):
            assert row[0].endswith("RECORD") or row == record_row(site, row[0])
