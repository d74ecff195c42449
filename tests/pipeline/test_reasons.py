from rcnn.pipeline.reasons import _changes


def test_what_only_one_job_uses_is_not_called_changed():
    before = {"params": {"svm.c": 1}, "code": {"timm_cnn.py": "a", "boxes.py": "b"}}
    after = {"params": {"svm.c": 2, "svm.loss": "hinge"}, "code": {"boxes.py": "c"}}
    assert list(_changes(before, after)) == [
        "svm.c changed from 1 to 2",
        "the parameter svm.loss is now used",
        "the code in timm_cnn.py is no longer used",
        "the code in boxes.py changed",
    ]


def test_another_backbone_is_no_edit_to_the_code():
    before = {
        "params": {"features.backbone": "a"},
        "code": {"catalogue.py": "a"},
        "needs": {"network": "weights/1"},
    }
    after = {
        "params": {"features.backbone": "b"},
        "code": {"catalogue.py": "b"},
        "needs": {"network": "weights/2"},
    }
    assert list(_changes(before, after)) == [
        'features.backbone changed from "a" to "b"',
        "the earlier step weights changed",
    ]
