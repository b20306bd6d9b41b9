"""Makes an installation independent of the conda environment that built it.

usage: bundle_libraries.py ENVIRONMENT BUILT_DRIVER PREFIX

Copies the libraries that matrix loads from that environment to PREFIX/lib/matrix, with their licences.
"""

import re
import shutil
import subprocess
import sys
from pathlib import Path

from licences import copy_licences


def main(environment: Path, built: Path, prefix: Path) -> None:
    tools, folder = environment / "bin", prefix / "lib/matrix"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)

    def search_in(path: str, file: Path) -> None:
        subprocess.run([tools / "patchelf", "--force-rpath", "--set-rpath", path, file], check=True)

    loaded = re.findall(r"(\S+) => (.+) \(0x", subprocess.check_output(["ldd", built], text=True))
    libraries = {name: Path(path).resolve() for name, path in loaded}
    libraries = {name: path for name, path in libraries.items() if path.is_relative_to(environment)}
    for name, path in libraries.items():
        strip = tools / "x86_64-conda-linux-gnu-strip"
        subprocess.run([strip, "--strip-unneeded", "-o", folder / name, path], check=True)
        search_in("$ORIGIN", folder / name)
        # conda-forge's SQLiteCpp asks for SQLite by its full path.
        for needed in subprocess.check_output(
            [tools / "patchelf", "--print-needed", path], text=True
        ).splitlines():
            if "/" in needed:
                plain = next(each for each, real in libraries.items() if real == Path(needed).resolve())
                subprocess.run(
                    [tools / "patchelf", "--replace-needed", needed, plain, folder / name], check=True
                )
    search_in("$ORIGIN/../lib/matrix", prefix / "bin/matrix")
    copy_licences(environment, set(libraries.values()), prefix)


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
