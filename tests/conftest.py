import os
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """The folder that holds `data/` and `weights/` (see docs/development.md)."""
    folder = os.environ.get("RCNN_TEST_DATA")
    if not folder:
        pytest.skip("needs real data: set RCNN_TEST_DATA")
    return Path(folder).resolve()
