"""Tells the build of a PyTorch extension that there is a GPU of the cell's architecture.

Many builds leave out their CUDA code where they see no GPU, or compile only for the one that they see.
"""

import importlib.machinery
import os
import re
import sys
from collections.abc import Sequence
from types import ModuleType


def assume_gpu(cuda: ModuleType) -> None:
    listed = re.findall(r"(\d+)\.(\d)", os.environ.get("TORCH_CUDA_ARCH_LIST", ""))
    vars(cuda)["is_available"] = lambda: True
    if listed:
        vars(cuda)["get_device_capability"] = lambda device=None: tuple(map(int, listed[-1]))


class AfterTorch:
    """Waits for PyTorch to be imported whole, since it would otherwise start CUDA itself."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> importlib.machinery.ModuleSpec | None:
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name == "torch" else None
        if spec is not None and spec.loader is not None:
            execute = spec.loader.exec_module

            def execute_and_assume(module: ModuleType) -> None:
                execute(module)
                if hasattr(module, "cuda"):
                    assume_gpu(module.cuda)

            vars(spec.loader)["exec_module"] = execute_and_assume
        return spec


sys.meta_path.insert(0, AfterTorch())
