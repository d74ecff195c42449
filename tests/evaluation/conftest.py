import pytest

from rcnn.evaluation import tables


@pytest.fixture(autouse=True, scope="module")
def small_batches():
    """So that even a handful of images is scored across batches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tables, "IMAGES_AT_ONCE", 3)
        yield
