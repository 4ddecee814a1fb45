import os

import pytest

from tools.check_deploy.programs import find_programs


@pytest.fixture(scope="module", autouse=True)
def programs():
    try:
        find_programs()
    except FileNotFoundError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"deployment checks: {error}")
