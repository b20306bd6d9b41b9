"""Imports the unpacked wheel in the folder that is named, and writes what failed to imports.json.

Each module gets a process of its own, since an import may crash.
"""

import importlib.machinery
import json
import re
import subprocess
import sys
from pathlib import Path

# An extension finds PyTorch's libraries only once PyTorch is imported.
IMPORT = """
import importlib, importlib.util, sys
sys.path.insert(0, sys.argv[1])
if sys.argv[3] and importlib.util.find_spec("torch"): import torch
importlib.import_module(sys.argv[2])
"""
# A library of operators has no module's entry point, and is loaded all the same.
NO_MODULE = "does not define module export function"


def module_of(file: Path) -> str | None:
    """The name that imports it, for a top-level module or package, or an extension at any depth."""
    parts: tuple[str, ...]
    if file.name == "__init__.py":
        parts = file.parts[:-1] if len(file.parts) == 2 else ()
    elif file.suffix == ".py":
        parts = (file.stem,) if len(file.parts) == 1 else ()
    elif file.name.endswith(tuple(importlib.machinery.EXTENSION_SUFFIXES[:2])):
        parts = (*file.parts[:-1], file.name.split(".")[0])
    else:
        parts = ()
    return ".".join(parts) if parts and all(part.isidentifier() for part in parts) else None


def main(root: Path) -> None:
    files = sorted(file.relative_to(root) for file in root.rglob("*") if file.is_file())
    own = {file.parts[0].split(".")[0] for file in files}
    tags = {tag for file in files for tag in re.findall(r"\.(cpython-\d+)", file.name)}
    needs_torch = any(b"libc10.so" in (root / file).read_bytes() for file in files if file.suffix == ".so")
    modules = sorted({name for name in map(module_of, files) if name})
    failures = []
    if tags - {sys.implementation.cache_tag}:
        failures.append({"module": "it", "cause": "other-python", "error": "It is for another Python"})
        modules = []
    for module in modules:
        if any(module.startswith(failure["module"] + ".") for failure in failures):
            continue
        command = [sys.executable, "-B", "-c", IMPORT, str(root), module, "torch" * needs_torch]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace", check=False)
        error = (done.stderr.strip().splitlines() or [f"It ended with status {done.returncode}"])[-1]
        if done.returncode == 0 or NO_MODULE in error:
            continue
        absent = re.search(r"No module named '(\w+)", error)
        if absent and absent[1] not in own:
            cause = "absent-package"
        elif re.search(r"libcuda\.so|NVIDIA driver|No CUDA GPUs", error):
            cause = "no-gpu"
        elif "cannot open shared object" in error:
            cause = "absent-library"
        else:
            cause = "loader" if re.search(r"undefined symbol|version .* not found", done.stderr) else "other"
        failures.append({"module": module, "cause": cause, "error": error.replace(f"{root}/", "")})
    Path("imports.json").write_text(json.dumps(failures))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
