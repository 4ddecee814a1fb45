import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("quick")

# Each module of tests/fixtures starts one kind of real server or browser.
pytest_plugins = [
    f"tests.fixtures.{path.stem}" for path in sorted(Path(__file__).parent.glob("fixtures/*.py"))
]


@pytest.fixture(scope="session")
def data():
    """The folder of real recordings. Without SPALLWATCH_DATA, tests that need it are left out."""
    folder = os.environ.get("SPALLWATCH_DATA")
    if not folder:
        pytest.skip("real recordings are left out: SPALLWATCH_DATA is not set")
    if not (Path(folder) / "labelled.csv").is_file():
        pytest.fail(f"SPALLWATCH_DATA={folder} holds no labelled.csv")
    return Path(folder).resolve()
