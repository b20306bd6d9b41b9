from collections.abc import Iterator
from pathlib import Path

import pytest
from user_project import Project


@pytest.fixture
def project(tmp_path: Path) -> Iterator[Project]:
    folder = tmp_path / "it's 100% a folder"
    folder.mkdir()
    made = Project(folder)
    yield made
    (folder / "hold").unlink(missing_ok=True)
    for process in made.processes:
        process.kill()
