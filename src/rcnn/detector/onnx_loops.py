"""Loops in an exported graph whose length depends on the image, as that over its tiles does.

torch's own loops cannot trace ordinary code. So one turn is traced between two markers, and then moved into a Loop.
"""

from collections.abc import Callable

import onnx_ir as ir
import torch

_DOMAIN = "rcnn"


def for_each(items: torch.Tensor, function: Callable[[torch.Tensor], torch.Tensor]) -> torch.Tensor:
    """`torch.stack([function(item) for item in items])`, for one item or more. Loops cannot be nested."""
    item = torch.onnx.ops.symbolic(
        f"{_DOMAIN}::Item", [items], dtype=items.dtype, shape=items.shape[1:], version=1
    )
    result = function(item)
    return torch.onnx.ops.symbolic(
        f"{_DOMAIN}::Stack",
        [result, item],
        dtype=result.dtype,
        shape=(items.shape[0], *result.shape),
        version=1,
    )


def in_pieces(
    rows: torch.Tensor, size: int, function: Callable[[torch.Tensor], torch.Tensor]
) -> torch.Tensor:
    """`function(rows)`, for `size` rows at a time, so that a crowd takes no more memory. `rows` may be empty."""
    count = rows.shape[0]
    torch._check(count < 2**31)  # else torch derives bounds that overflow 64 bits
    pieces = torch.arange(0, torch.sym_max(count, 1), size)[:, None] + torch.arange(size)
    padded = torch.cat([rows, rows.new_zeros(1, *rows.shape[1:])])[pieces.clamp(max=count)]
    return for_each(padded, function).flatten(0, 1)[torch.arange(count)]


def close_loops(model: ir.Model) -> None:
    """Replace each pair of markers, and all that depends on the first, by a Loop."""
    graph = model.graph
    for end in [node for node in graph if (node.domain, node.op_type) == (_DOMAIN, "Stack")]:
        result, item = end.inputs
        start = item.producer() if item else None
        assert result and item and start
        [items] = start.inputs
        inside, body = {item}, []
        for node in graph:
            if node is not end and not inside.isdisjoint(node.inputs):
                inside.update(node.outputs)
                body.append(node)

        turn, go_on = (
            ir.val(f"{item.name}_{name}", dtype, [])
            for name, dtype in (("turn", ir.DataType.INT64), ("go_on", ir.DataType.BOOL))
        )
        taken, still = ir.node("Gather", [items, turn]), ir.node("Identity", [go_on])
        count = ir.node("Squeeze", (shape := ir.node("Shape", [items], {"end": 1})).outputs)
        true = ir.node("Constant", [], {"value": ir.tensor(True)})
        _take_over(item, taken.outputs[0])
        still.outputs[0].name, still.outputs[0].type = f"{go_on.name}_still", go_on.type
        graph.remove([start, *body])
        turns = ir.Graph([turn, go_on], [*still.outputs, result], nodes=[taken, still, *body], name=item.name)
        loop = ir.node("Loop", [*count.outputs, *true.outputs], {"body": turns})
        _take_over(end.outputs[0], loop.outputs[0])
        graph.insert_before(end, [shape, count, true, loop])
        graph.remove(end, safe=True)
        start.replace_input_with(0, None)
    model.opset_imports.pop(_DOMAIN, None)


def cast_inside_loops(model: ir.Model) -> None:
    """ONNX Runtime prints warnings about a loop that takes both the input and the output of a cast outside it."""
    for body in model.graph.subgraphs():
        taken = {value for node in body for value in node.inputs}
        for node in list(body):
            for place, value in enumerate(node.inputs):
                cast = value.producer() if value else None
                if cast and cast.op_type == "Cast" and cast.graph is not body and cast.inputs[0] in taken:
                    body.insert_before(node, own := ir.node("Cast", cast.inputs, dict(cast.attributes)))
                    own.name = own.outputs[0].name = f"{node.outputs[0].name}_cast_{place}"
                    node.replace_input_with(place, own.outputs[0])


def _take_over(old: ir.Value, new: ir.Value) -> None:
    new.name, new.type, new.shape = old.name, old.type, old.shape
    old.replace_all_uses_with(new)
