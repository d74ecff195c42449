import pytest

from rcnn.evaluation import box_tables


@pytest.fixture(autouse=True, scope="module")
def small_batches():
    """So that even a handful of images is scored across batches."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(box_tables, "IMAGES_AT_ONCE", 3)
        patch.setattr(box_tables, "PAIRS_AT_ONCE", 40)
        yield
