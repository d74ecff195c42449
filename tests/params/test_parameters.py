import re
from pathlib import Path

import pytest

from rcnn.errors import RcnnError
from rcnn.params.block import dotted_keys, validate
from rcnn.params.loading import PRESETS, load_params, merge, parse_assignments, preset_values
from rcnn.params.schema import Params

ROOT = Path(__file__).parents[2]


def load(tmp_path, text, overrides=None):
    path = tmp_path / "params.yaml"
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_params(path, overrides)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("bbox: {lamda: 1}", ["bbox.lamda", "bbox.lambda"]),
        ("svm: {C: 1}", ["svm.C", "svm.c"]),
        ("svm: {nms_iou: 0.3}", ["svm.nms_iou", "detect.nms_iou"]),
        ("detekt: {nms_iou: 0.3}", ["detekt", "nearest valid one is detect"]),
        ("detect: {nms_iou: 1.5}", ["detect.nms_iou", "less than or equal to 1"]),
        ("bbox: {lambda: .nan}", ["bbox.lambda", "finite"]),
        ("svm: {c: true}", ["svm.c"]),
        ("svm:\n  c: 0,001", ["svm.c", "0,001"]),
        ("proposals: {a1: 0, a2: 0, a3: 0, a4: 0}", ["a1", "a4"]),
        ("features: {layer: fc8}", ["features.layer", "'fc7'"]),
        ("features: {backbone: resnet18, layer: fc7}", ["resnet18 has no fc7", "finetune.steps"]),
        ("features: {size: 64, context: 32}", ["context"]),
        ("model: {scores: softmax}", ["finetune.steps"]),
        ("svm: 3", ["svm", "block"]),
        ("svm: {c: 1}\nsvm: {c: 2}", ["duplicate"]),
        ("svm:\n\tc: 1", ["not valid YAML"]),
        ("- 1", ["blocks"]),
    ],
)
def test_a_mistake_is_named(tmp_path, text, words):
    with pytest.raises(RcnnError) as error:
        load(tmp_path, text)
    assert all(word in str(error.value) for word in words), error.value


def test_all_mistakes_are_listed_at_once(tmp_path):
    with pytest.raises(RcnnError, match=r"(?s)svm\.c.*bbox\.min_iou"):
        load(tmp_path, "svm: {c: -1}\nbbox: {min_iou: 2}")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_files_as_editors_save_them(tmp_path, encoding):
    params = load(
        tmp_path, "svm:\r\n  c: 1e-2\r\ndataset:\r\n  train: 2007\r\n  test: no\r\nbbox:\r\n".encode(encoding)
    )
    assert (params.svm.c, params.dataset.train, params.dataset.test) == (0.01, "2007", "no")


def test_a_number_has_one_value_however_it_is_typed(tmp_path):
    dumps = {
        load(tmp_path, text).model_dump_json()
        for text in ("", "bbox: {lambda: 1e3}", "bbox: {lambda: '1000'}")
    }
    assert len(dumps) == 1


def test_overrides_may_be_dotted_or_nested(tmp_path):
    overrides = parse_assignments(["bbox.lambda=1e2"]) | {"svm": {"c": "0.5"}}
    params = load(tmp_path, "bbox: {min_iou: 0.7}", overrides)
    assert (params.bbox.ridge, params.bbox.min_iou, params.svm.c) == (100, 0.7, 0.5)
    assert merge({"a": {"b": 1}}, {"a.c.d": 2}) == {"a": {"b": 1, "c": {"d": 2}}}


def test_a_preset_owes_nothing_to_the_files_method(tmp_path):
    params = load(tmp_path, "features: {size: 99}\nsvm: {passes: 4}\nrun: {shards: 3}", {"preset": "paper"})
    assert (params.features.size, params.svm.passes, params.run.shards) == (227, 1, 3)
    with pytest.raises(RcnnError, match="offline, paper"):
        load(tmp_path, "", {"preset": "papre"})


@pytest.mark.parametrize("name", sorted(path.stem for path in PRESETS.glob("*.yaml")))
def test_presets_are_valid(name):
    assert validate(Params, preset_values(name)).finetune.steps > 0


def test_the_demo_needs_one_change_for_alexnet():
    assert (
        load_params(ROOT / "params.yaml", {"features.backbone": "alexnet"}).features.weights == "pretrained"
    )


def test_the_manual_lists_exactly_the_keys():
    keys = dotted_keys(Params)
    leaves = {key for key in keys if not any(other.startswith(f"{key}.") for other in keys)}
    rows = re.findall(r"^\| (`.*?) \|", (ROOT / "docs/parameters.md").read_text(), re.MULTILINE)
    assert {key for row in rows for key in re.findall(r"`(\w+\.[\w.]+)`", row)} == leaves
