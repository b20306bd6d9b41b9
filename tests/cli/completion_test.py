"""Presses Tab in each real shell, on a terminal, and looks at the command that then runs."""

import os
import shutil
from collections.abc import Callable, Iterator
from pathlib import Path

import pexpect
import pytest

MATRIX = Path(os.environ.get("MATRIX", Path(__file__).parents[2] / "build/bin/matrix"))
# Each shell's flags, the line that loads the completion, and one that makes `matrix` show its arguments.
SHOW = "printf '%s%s' ran :; printf '[%s]'"
BASH_FUNCTION = f'matrix() {{ {SHOW} "$@"; echo; }}'
SHELLS = {
    "bash": (["--norc"], "source <(matrix completion bash)", BASH_FUNCTION),
    "zsh": (["--no-rcs"], "source <(matrix completion zsh)", BASH_FUNCTION),
    "zsh with compinit": (
        ["--no-rcs"],
        "autoload -U compinit && compinit -u; source <(matrix completion zsh)",
        BASH_FUNCTION,
    ),
    "fish": ([], "matrix completion fish | source", f"function matrix; {SHOW} $argv; echo; end"),
}
Typist = Callable[[str], str]


@pytest.fixture(scope="module", params=SHELLS)
def typed(request: pytest.FixtureRequest, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Typist]:
    name = request.param.split()[0]
    if not shutil.which(name):
        pytest.skip(f"needs a shell: {name}")
    flags, load, define = SHELLS[request.param]
    home, folder = tmp_path_factory.mktemp("home"), tmp_path_factory.mktemp("work")
    (folder / "my matrix.yaml").touch()
    # Or fish starts to read every manual page.
    (home / ".cache/fish/generated_completions").mkdir(parents=True)
    environment = {"PATH": f"{MATRIX.parent}:{os.environ['PATH']}", "HOME": str(home), "TERM": "dumb"}
    shell = pexpect.spawn(name, [*flags, "-i"], cwd=folder, env=environment, encoding="utf-8")

    def enter(keys: str) -> str:
        shell.sendline(keys)
        shell.expect(r"ran:(\[.*\])\r\n")
        return shell.match[1]

    assert enter(f"{load}; {define}; matrix ready") == "[ready]"
    assert "not found" not in shell.before
    yield enter
    shell.close(force=True)


@pytest.mark.parametrize(
    ("keys", "arguments"),
    [
        ("doc\t", "[doctor]"),
        ("run --acc\t", "[run][--accept-nvidia-license]"),
        ("run smoke --out x --no-b\t", "[run][smoke][--out][x][--no-bench]"),
        ("run my\t", "[run][my matrix.yaml]"),
        ("run --lock my\t", "[run][--lock][my matrix.yaml]"),
        # A folder named like a command brings in none of that command's flags.
        ("report run --no-b\t", "[report][run][--no-b]"),
        ("report run --si\t", "[report][run][--size-budget]"),
    ],
)
def test_tab_completes(typed: Typist, keys: str, arguments: str) -> None:
    assert typed(f"matrix {keys}") == arguments
