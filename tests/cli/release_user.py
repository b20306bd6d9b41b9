"""A user's machine made of fakes, and a note of each flag, key and field that the user's commands touch."""

import csv
import json
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import Any

import jsonschema
import release_record as record

ROOT = Path(__file__).resolve().parents[2]
MATRIX = Path(os.environ.get("MATRIX", ROOT / "build/bin/matrix"))
FIXTURE = ROOT / "build/fixture"
DATA = ROOT / "tests/data"
BAD_INPUT = 2
OUTPUTS = json.loads((ROOT / "data/schemas/output.json").read_text())
# The schema allows the fields of later releases. This release must describe all of its own.
for definition in OUTPUTS["definitions"].values():
    definition.setdefault("additionalProperties", False)

# These come first on the PATH, so no real GPU, engine or cluster is asked. Each notes how it was called.
FAKES = {
    "nvidia-smi": """
        echo "0, GPU-00, Fake H100, 580.1, 1, 1, 1, 9.0"
        echo "1, GPU-11, Fake H200, 580.1, 1, 1, 1, 9.0"
    """,
    "fake-engine": """[ "$1 $ENGINE" = "info up" ] && echo '{"ServerVersion": "28.0.0"}'""",
    "scontrol": "echo 'MaxArraySize = 100'",
    "squeue": "",
    "scancel": "",
    "nvcc": "",
    "sbatch": """
        last=0
        for word; do case $word in --array=*) last=${word##*-} ;; esac; done
        for task in $(seq 0 $last); do CUDA_VISIBLE_DEVICES=0 SLURM_ARRAY_TASK_ID=$task sh "$word" >&2; done
        echo 1
    """,
    # The real payload and runner take a minute to compile, and need a GPU. The payload's link is real.
    "fake-c++": f"""
        case "$*" in
          *" -c "*/runner/*.cpp) ;;
          *" -o runner "*) (echo '#!{sys.executable} -IS'; cat '{ROOT}/tests/cli/release_runner.py') >runner
                           chmod +x runner ;;
          *" -c "*/payload/*.cpp) cp "$HOME/payload.o" . ;;
          *) exec g++ "$@" ;;
        esac
    """,
    "nvprune": """while [ "$2" != -o ]; do shift; done; cp "$1" "$3" """,
    "train": """cp "$1" "$(echo "$CUDNN_LOGDEST_DBG" | sed s/%i/$$/)"; exec sleep "${2:-0}" """,
}
PAYLOAD = """
    extern "C" int cudnnCreate(), cudnnConvolutionForward();
    extern "C" int matrix_payload() { return cudnnCreate() + cudnnConvolutionForward(); }
"""


class User:
    def __init__(self, home: Path, mirror: str) -> None:
        self.home = home
        self.mirror = mirror
        self.touched: record.Interface = {"flags": set(), "keys": set(), "fields": set()}
        self.samples: dict[str, set[str]] = {}
        self.environment = {
            "PATH": f"{home}/tools:{os.environ['PATH']}",
            "HOME": str(home),
            "NOTES": str(home / "notes"),
            "SLOWER": "1",
            "CXX": "fake-c++",
            "CUDA_VISIBLE_DEVICES": "0",
            "MATRIX_CACHE": str(home / "store"),
            "MATRIX_ENGINE": "fake-engine",
            "MATRIX_NVIDIA_MIRROR": mirror,
            "MATRIX_APT_MIRROR": f"{mirror}/apt",
            "MATRIX_CONDA_CHANNEL": f"{mirror}/conda",
            "PIP_INDEX_URL": f"{mirror}/pip",
        } | {name: value for name, value in os.environ.items() if name.endswith("SAN_OPTIONS")}
        for name, script in FAKES.items():
            self.write(f"tools/{name}", f'#!/bin/sh\necho "$*" >>"{home}/notes/{name}"\n{script}\n')
            (home / "tools" / name).chmod(0o755)
        self.write("payload.cpp", PAYLOAD)
        self.shell("g++ -fPIC -c payload.cpp")

    def write(self, name: str, text: str) -> None:
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)

    def read(self, name: str) -> str:
        return (self.home / name).read_text()

    def has(self, *names: str) -> bool:
        return all((self.home / name).exists() for name in names)

    def take_notes(self, name: str) -> str:
        """What a fake has noted since the last look."""
        text = self.read(f"notes/{name}") if self.has(f"notes/{name}") else ""
        self.write(f"notes/{name}", "")
        return text

    def shell(self, script: str) -> None:
        subprocess.run(["bash", "-ec", script], cwd=self.home, check=True)

    def yaml(self, name: str, content: dict[str, Any], schema: str = "matrix") -> None:
        """JSON is YAML. The keys count as used once a command has been given the file, and accepted it."""
        self.write(name, json.dumps(content, indent=1))
        self.samples[name] = set(record.keys_in_sample(content, schema))
        self.samples[name] |= self.samples.get(content.get("suite", ""), set())

    def run(
        self, line: str, status: int = 0, stderr: int = subprocess.PIPE, **variables: str | None
    ) -> subprocess.CompletedProcess[str]:
        words = shlex.split(line)
        done = subprocess.run(
            [MATRIX, *words],
            cwd=self.home,
            env={name: value for name, value in (self.environment | variables).items() if value is not None},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=stderr,
            text=True,
            timeout=300,
        )
        assert done.returncode == status, f"matrix {line}: exit {done.returncode}\n{done.stdout}{done.stderr}"
        if status != BAD_INPUT:
            command = "matrix" if line.startswith("-") else words[0]
            for word in words[: words.index("--") if "--" in words else None]:
                self.touched["keys"] |= self.samples.get(word, set())
                if word.startswith("-"):
                    self.touched["flags"].add(f"{command}/{word}")
        return done

    def text(self, line: str, status: int = 0, **variables: Any) -> str:
        return self.run(line, status, **variables).stdout

    def note(self, kind: str, text: str) -> Any:
        value = json.loads(text)
        self.touched["fields"].update(record.fields_in(value, kind))
        return value

    def json(self, line: str, status: int = 0, **variables: Any) -> Any:
        """Runs the command with --json."""
        command, _, rest = line.partition(" ")
        kinds = {"run": "results", "bench": "results", "compare": "gates", "fetch": "plan"}
        value = self.note(
            kinds.get(command, command), self.text(f"{command} --json {rest}", status, **variables)
        )
        jsonschema.validate({"run" if "--export" in rest else command: value}, OUTPUTS)
        return value

    def file(self, name: str, kind: str = "") -> Any:
        return self.note(kind or Path(name).stem, self.read(name))

    def table(self, kind: str, text: str) -> list[dict[str, str]]:
        rows = list(csv.DictReader(text.splitlines()))
        self.touched["fields"].update(f"{kind}/{column}" for column in rows[0])
        return rows
