from pathlib import Path

import pytest
import small_stack


@pytest.fixture(scope="session")
def stack(tmp_path_factory: pytest.TempPathFactory) -> Path:
    return small_stack.build(tmp_path_factory.mktemp("stack"))


@pytest.fixture(scope="session")
def record(stack: Path) -> Path:
    command = stack / "env" / small_stack.SITE / "app/work"
    small_stack.prune(stack / "env", "--record", stack / "workload.json", "--", command, gpu=stack)
    return stack / "workload.json"
