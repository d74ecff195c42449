from pathlib import Path

import pytest

import rcnn


def test_saving_replaces_only_a_model(tmp_path):
    detector = rcnn.Detector.load(Path(__file__).parent / "format_1/svm.safetensors")
    (notes := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(rcnn.RcnnError, match="Will not overwrite"):
        detector.save(notes)
    assert notes.read_text() == "mine"
    for _ in range(2):
        detector.save(tmp_path / "copy.model")
    assert rcnn.Detector.load(tmp_path / "copy.model").classes == detector.classes
