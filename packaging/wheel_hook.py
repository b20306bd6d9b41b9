"""Puts the relocatable program into the wheel, as files below the installation's prefix."""

import shutil
import subprocess
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class PackDriver(BuildHookInterface):  # type: ignore[misc]
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        folder = Path(self.root, "build/wheel")
        shutil.rmtree(folder, ignore_errors=True)
        subprocess.run([Path(self.root, "scripts/pack"), folder], check=True)
        files = (path for path in folder.rglob("*") if path.is_file())
        build_data["shared_data"] = {str(file): str(file.relative_to(folder)) for file in files}
        build_data["pure_python"] = False
        build_data["tag"] = "py3-none-manylinux_2_28_x86_64"
