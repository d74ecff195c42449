"""What each stage depends on, read off the keys without running anything."""

import pytest
from PIL import Image, ImageOps
from pipeline.experiment import AFTER_BBOX, REPOSITORY, TEST_IMAGES, Experiment, write_weights

from rcnn.pipeline.context import Context
from rcnn.pipeline.dvc_yaml import generate_dvc_yaml
from rcnn.pipeline.execution import ensure

SCORING = {"evaluate", "report"}
DETECTING = {"detect", *SCORING}
LEARNING = {"svm", *AFTER_BBOX}
FEATURES = {"features/train", "features/test", *LEARNING}
SEARCH = {"proposals/train", "proposals/test", "recall", *FEATURES}
TEST_SPLIT = {"dataset", "proposals/test", "features/test", "recall", *DETECTING}
TRAIN_SPLIT = {"dataset", "proposals/train", "features/train", *LEARNING}
SCENES, TUNED = {"dataset.source": "scenes"}, {"finetune.steps": 5}
SHARED = {"features.regions": "shared"}
LEARNED = SHARED | TUNED | {"proposals.mode": "learned", "features.map_detail": True}


@pytest.fixture
def tiny(tmp_path):
    return Experiment(tmp_path).make_tiny()


def changed(before, after):
    return {name for name, job in after.results.items() if job.id != before.results[name].id}


@pytest.mark.parametrize(
    ("start", "change", "expected"),
    [
        ({}, {"run.shards": 3}, set()),
        ({}, {"svm.c": "1e-3", "bbox.lambda": 1000.0}, set()),
        ({}, {"evaluate.iou": 0.7}, SCORING),
        ({}, {"detect.nms_iou": 0.5}, {"model", *DETECTING}),
        ({}, {"bbox.lambda": 1}, set(AFTER_BBOX)),
        ({}, {"svm.c": 1}, {"svm", "model", *DETECTING}),
        ({}, {"features.size": 99}, FEATURES),
        ({}, {"features.precision": "bfloat16"}, FEATURES),
        ({}, {"features.weights": "random"}, {"weights", *FEATURES}),
        ({}, {"proposals.max_boxes": 10}, {"recall", *FEATURES}),
        ({}, {"proposals.max_train_boxes": 10}, {"features/train", *LEARNING}),
        ({}, {"proposals.a2": 0}, SEARCH),
        ({}, {"finetune.learning_rate": 0.1}, {"report"}),
        ({}, {"dataset.max_test_images": 3}, TEST_SPLIT),
        (TUNED, {"finetune.learning_rate": 0.1}, {"finetune", *FEATURES}),
        (TUNED, {"features.layer": "fc7"}, {"svm", "model", *DETECTING}),
        (SHARED, {"proposals.a2": 0}, SEARCH - {"features/train", "features/test"}),
        (SHARED | TUNED, {"finetune.learning_rate": 0.1}, {"finetune_head", *LEARNING}),
        (SHARED, {"features.bins": 3}, LEARNING),
        (SCENES, {"dataset.scenes.test_images": 7}, TEST_SPLIT),
        (
            LEARNED,
            {"finetune.seed": 1},
            {"finetune_head", "learned_proposals/train", "learned_proposals/test", "recall", *LEARNING},
        ),
        (LEARNED, {"proposals.a2": 0}, {"model", *DETECTING}),
        (SCENES, {"dataset.seed": 1}, {"dataset", *SEARCH}),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_a_parameter(tiny, start, change, expected):
    assert changed(tiny.plan(start), tiny.plan(start | change)) == expected


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("shapes/Annotations/test0.xml", {"dataset", "recall", *SCORING}),
        ("shapes/Annotations/train0.xml", TRAIN_SPLIT - {"proposals/train"}),
        ("shapes/JPEGImages/test0.png", TEST_SPLIT),
        ("shapes/JPEGImages/train0.png", TRAIN_SPLIT),
        ("alexnet.safetensors", {"weights", *FEATURES}),
        ("shapes/.DS_Store", set()),
    ],
)
def test_a_data_file(tiny, name, expected):
    before, path = tiny.plan(), tiny.root / "data" / name
    if path.suffix == ".xml":
        tiny.edit(path, "disc", "square")
    elif path.suffix == ".png":
        ImageOps.flip(Image.open(path)).save(path)
    else:
        write_weights(path, seed=1)
    assert changed(before, tiny.plan()) == expected


def test_moving_the_data_changes_only_the_report_which_names_it(tiny):
    before = tiny.plan()
    (tiny.root / "data").rename(tiny.root / "moved")
    after = tiny.plan({"dataset.source": "moved/shapes", "features.weights": "moved/alexnet.safetensors"})
    assert changed(before, after) == {"report"}


def test_a_new_label_keeps_the_shared_maps_unless_the_scale_changes(tiny):
    def images_computed(settings):
        before = len(tiny.journal())
        ensure(tiny.plan(SHARED | settings).results["features/test"].id, tiny.workspace, workers=1)
        return sum(job["images"] or 0 for job in tiny.journal()[before:])

    assert images_computed({"features.map_size": 96}) == TEST_IMAGES
    tiny.edit("data/shapes/Annotations/train0.xml", "disc", "square")
    assert images_computed({"features.map_size": 96}) == 0
    assert images_computed({"features.map_size": 128}) == TEST_IMAGES


def test_a_stage_can_read_only_what_it_declared(tiny):
    context = Context(tiny.plan().results["bbox"], tiny.workspace, tiny.root, workers=1)
    assert context.params.bbox.ridge == 1000
    assert context.listing("train_labels").exists()
    with pytest.raises(AttributeError):
        _ = context.params.svm.c
    with pytest.raises(AttributeError):
        _ = context.params.dataset.scenes.classes
    with pytest.raises(KeyError):
        context.need("svm")
    with pytest.raises(AssertionError, match="does not declare"):
        context.listing("test_labels")


def test_dvc_yaml_follows_the_graph():
    assert (REPOSITORY / "dvc.yaml").read_text() == generate_dvc_yaml(), "run `make dvc.yaml`"
