"""Models for other machines: one with its backbone inside, or an ONNX file that needs no torch."""

import json
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

lazy import onnx_ir as ir
lazy import torch
lazy from onnx_ir.passes import common as passes
lazy from onnxscript.optimizer import optimize
lazy from torch._dynamo import config as dynamo_config
lazy from torch.fx import config as fx_config

from rcnn import __version__
from rcnn.detector.model import Model
from rcnn.errors import RcnnError
from rcnn.outputs import MODEL, ONNX, check_output, write_output
lazy from rcnn.detector.onnx_graph import DetectionGraph
lazy from rcnn.detector.onnx_loops import cast_inside_loops, close_loops
lazy from rcnn.detector.onnx_resizing import PortableResizing
lazy from rcnn.networks.weights import load_backbone, to_arrays

OPSET = 18
OUTPUTS = ("boxes", "scores", "class_ids")


def export_complete(model: Model, path: Path) -> None:
    check_output(path, MODEL)
    backbone = model.network.backbone or to_arrays(load_backbone(model.network).model)
    replace(model, network=replace(model.network, backbone=backbone)).save(path)


def export_onnx(model: Model, path: Path, size: tuple[int, int] | None = None) -> None:
    """For images of one `size`, which is a width and a height, or else of any."""
    if not model.settings.proposals.learned:
        raise RcnnError(
            "This model takes its regions from selective search, which is no network and cannot be put in an ONNX "
            "file. Train one with learned proposals, as the presets modern and fast do."
        )
    if not find_spec("onnxscript"):
        raise RcnnError('ONNX export needs the extra onnx. In a clone of rcnn, run: pip install ".[onnx]"')
    check_output(path, ONNX)
    with _quiet():
        exported = _trace(DetectionGraph(model).eval().requires_grad_(False), size)
    exported.producer_name, exported.producer_version = "rcnn", __version__
    exported.metadata_props.update(classes=json.dumps(model.classes), threshold=str(model.threshold))
    write_output(path, ir.to_proto(exported).SerializeToString(), ONNX)


def _trace(graph: DetectionGraph, size: tuple[int, int] | None) -> ir.Model:
    width, height = size or (640, 480)
    image = torch.empty(height, width, 3, dtype=torch.uint8)
    free = None if size else [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)]
    with PortableResizing():
        program = torch.export.export(graph, (image,), dynamic_shapes=free)
    converted = torch.onnx.export(
        program,
        input_names=["image"],
        output_names=OUTPUTS,
        opset_version=OPSET,
        optimize=False,
        verbose=False,
    )
    assert converted is not None
    close_loops(converted.model)
    model = optimize(converted.model)
    cast_inside_loops(model)
    passes.RemoveUnusedNodesPass()(model)
    passes.ClearMetadataAndDocStringPass()(model)  # its notes on the source would show this machine's paths
    model.graph.inputs[0].shape = ir.Shape([height, width, 3] if size else ["height", "width", 3])
    for output in model.graph.outputs:
        output.shape = ir.Shape(["objects", 4] if output.name == "boxes" else ["objects"])
    return model


@contextmanager
def _quiet() -> Iterator[None]:
    """Without the exporter's remarks on its internals, and its checks and stack traces, which are slow and not kept."""
    before = logging.root.manager.disable, fx_config.do_not_emit_stack_traces
    logging.disable(logging.WARNING)
    fx_config.do_not_emit_stack_traces = True
    try:
        with warnings.catch_warnings(action="ignore"), dynamo_config.patch(do_not_emit_runtime_asserts=True):
            yield
    finally:
        logging.disable(before[0])
        fx_config.do_not_emit_stack_traces = before[1]
