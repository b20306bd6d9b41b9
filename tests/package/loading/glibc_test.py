"""`inspect` against glibc's loader, on random sets of small libraries. LOADER_SETS says how many."""

import json
import os
import platform
import random
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

MATRIX = os.environ["MATRIX"]
FOLDERS = ["app", "app/lib", "other", "deep/er"]
LOAD_FAULTS = {"missing-library", "not-on-search-path", "missing-version", "undefined-symbol"}
# Later releases of glibc let a library without any versions stand in for one with them.
FAULTS = ["symbol", "version", "moved"] + ["no versions"] * (platform.libc_ver()[1] < "2.39")
OPEN = "import ctypes, os, sys; ctypes.CDLL(sys.argv[1], os.RTLD_NOW); print(open('/proc/self/maps').read())"


class LibrarySet:
    """libn0.so.1 is the root, and each other library is needed by an earlier one."""

    def __init__(self, work: Path, dice: random.Random) -> None:
        self.work, self.dice, self.package = work, dice, work / "package"
        count = dice.randint(2, 5)
        self.needs: list[set[int]] = [set() for _ in range(count)]
        for index in range(1, count):
            for user in dice.sample(range(index), dice.randint(1, min(2, index))):
                self.needs[user].add(index)
        self.places = [dice.choice(FOLDERS) for _ in range(count)]
        self.versioned = [dice.random() < 0.5 for _ in range(count)]
        for folder in FOLDERS:
            (self.package / folder).mkdir(parents=True)
        for index in reversed(range(count)):
            self.link(index, work / f"libn{index}.so.1", self.places[index])
        for index in range(count):
            self.ship(index)
        self.root = self.package / self.places[0] / "libn0.so.1"

    def link(self, index: int, out: Path, place: str, fault: str = "") -> None:
        dice = self.dice
        # A symbol may also come from a library that only another one links to.
        sources = [
            n for n in range(index + 1, len(self.needs)) if n in self.needs[index] or dice.random() < 0.2
        ]
        imports = [f"n{n}_{dice.choice(['old', 'new'])}" for n in sources]
        imports += [f"n{index}_nowhere"] if dice.random() < 0.05 else []
        exports = [f"n{index}_old"] + ([] if fault in ("symbol", "version") else [f"n{index}_new"])
        source = "".join(f".globl {name}\n.type {name}, %function\n{name}: .byte 0\n" for name in exports)
        source += ".data\n" + "".join(
            f".weak {name}\n" * (dice.random() < 0.25) + f".quad {name}\n" for name in imports
        )
        (self.work / "a.s").write_text(source)
        flags = [f"-soname=libn{index}.so.1", "-z", "noexecstack", "--allow-shlib-undefined", "-rpath-link=."]
        if self.versioned[index] and fault != "no versions":
            old, new = f"n{index}_old;", f"n{index}_new;"
            script = {"version": f"V1 {{ {old} }};", "moved": f"V1 {{ {old} {new} }}; V2 {{ }} V1;"}
            (self.work / "a.map").write_text(script.get(fault, f"V1 {{ {old} }}; V2 {{ {new} }} V1;"))
            flags += ["--version-script=a.map", "--undefined-version"]
        folders = [self.places[n] for n in range(index + 1, len(self.needs)) if dice.random() < 0.85]
        folders += dice.sample(FOLDERS, dice.randint(0, 2))
        dice.shuffle(folders)
        origin = dice.choice(["$ORIGIN", "${ORIGIN}"])
        if folders and dice.random() < 0.9:
            flags += ["-rpath=" + ":".join(f"{origin}/{os.path.relpath(each, place)}" for each in folders)]
            flags += [dice.choice(["--enable-new-dtags", "--disable-new-dtags"])]
        needed = [f"libn{n}.so.1" for n in sorted(self.needs[index])]
        subprocess.run(["as", "a.s", "-o", "a.o"], cwd=self.work, check=True)
        subprocess.run(["ld", "-shared", "a.o", *flags, *needed, "-o", out], cwd=self.work, check=True)

    def ship(self, index: int) -> None:
        dice, name, place = self.dice, f"libn{index}.so.1", self.places[index]
        fate = dice.choices(["whole", "absent", "stale", "twice", "link", "foreign"], [10, 1, 3, 2, 2, 1])[0]
        fault = dice.choice(FAULTS)
        out = self.package / place / name
        elsewhere = dice.choice([each for each in FOLDERS if each != place])
        if index == 0 or fate in ("whole", "twice", "foreign"):
            shutil.copy(self.work / name, out)
        if index == 0:
            return
        if fate == "stale":
            self.link(index, out, place, fault)
        if fate == "twice":
            self.link(index, self.package / elsewhere / name, elsewhere, fault)
        if fate == "link":
            real = Path(
                shutil.copy(self.work / name, self.package / dice.choice([place, elsewhere]) / f"{name}.2")
            )
            out.symlink_to(os.path.relpath(real, out.parent))
        if fate == "foreign":
            # A library of nothing, for the PowerPC, which the loader passes over.
            subprocess.run(["as", "/dev/null", "-o", "a.o"], cwd=self.work, check=True)
            subprocess.run(
                ["ld", "-shared", "a.o", "-z", "noexecstack", "-o", "b"], cwd=self.work, check=True
            )
            content = (self.work / "b").read_bytes()
            (self.package / elsewhere / name).write_bytes(content[:18] + b"\x15\0" + content[20:])

    def refusal(self, environment: dict[str, str]) -> str:
        """What glibc says to the root, or else to a file that the root's process does not hold."""
        maps = ""
        for file in [self.root, *sorted(self.package.rglob("lib*.so*"), key=str)]:
            if f"{file.resolve()}\n" in maps or file.read_bytes()[18] == 0x15:
                continue
            command = [sys.executable, "-SI", "-c", OPEN, file]
            result = subprocess.run(command, env=environment, capture_output=True, text=True)
            if result.returncode != 0:
                return result.stderr.splitlines()[-1]
            maps += result.stdout
        return ""


@pytest.mark.parametrize("seed", range(int(os.environ.get("LOADER_SETS", "60"))))
def test_inspect_agrees_with_glibc(seed: int, tmp_path: Path) -> None:
    dice = random.Random(seed)
    libraries = LibrarySet(tmp_path, dice)
    environment = {key: value for key, value in os.environ.items() if key != "LD_LIBRARY_PATH"}
    here = ["--here", "--gpu", "A100", "--driver", "580"] if seed % 2 else []
    if here and dice.random() < 0.5:
        environment["LD_LIBRARY_PATH"] = str(libraries.package / dice.choice(FOLDERS))
    command = [MATRIX, "inspect", libraries.package, *here, "--format", "json"]
    summary = json.loads(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)
    faults = [
        f["summary"] for f in summary["findings"] if f["kind"] in LOAD_FAULTS and f["severity"] != "note"
    ]
    refusal = libraries.refusal(environment)
    assert bool(faults) == bool(refusal), f"glibc: {refusal or 'it loads'}; matrix: {faults}"
