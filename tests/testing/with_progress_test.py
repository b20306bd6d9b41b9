"""scripts/with-progress, which keeps set-up and the tests from being silent."""

import os
import subprocess
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/with-progress"


def test_it_speaks_while_the_command_runs_and_keeps_its_output_and_status() -> None:
    with subprocess.Popen(
        [SCRIPT, "Waiting", "sh", "-c", 'read -r word; echo "$word"; exit 5'],
        env=os.environ | {"MATRIX_PROGRESS_SECONDS": "0.05"},
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        assert process.stderr
        assert process.stderr.readline().startswith("Waiting: ")
        output, _ = process.communicate("done\n", timeout=60)
    assert (output, process.returncode) == ("done\n", 5)
