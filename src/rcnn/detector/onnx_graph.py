"""Detection from pixels to final boxes in torch alone, so that it can be traced for images of any size.

The networks are the detector's own. Each step between them names the NumPy code that it stands for.
"""

import math

import torch
from torch import nn
from torch.nn.functional import interpolate
from torchvision.ops import box_area, box_iou, nms

from rcnn.boxes import MAX_LOG_SCALE
from rcnn.detector import scoring
from rcnn.detector.model import Model
from rcnn.detector.onnx_loops import for_each, in_pieces
from rcnn.detector.onnx_resizing import number, resize, whole
from rcnn.networks.catalogue import describe
from rcnn.networks.packing import Packed
from rcnn.networks.runtime import Runtime
from rcnn.networks.weights import load_backbone, to_tensors
from rcnn.shared import map_readers, proposer
from rcnn.shared.head import Maps
from rcnn.shared.map_regions import DETAIL_SIDE
from rcnn.shared.maps import MARGIN
from rcnn.shared.pyramid import STRIDES
from rcnn.shared.scale import map_shape

BOXES_AT_ONCE = 50
type Tensor = torch.Tensor


class DetectionGraph(nn.Module):
    """(H, W, 3) uint8 RGB -> boxes (N, 4), scores (N,) and class ids (N,), best first."""

    def __init__(self, model: Model) -> None:
        super().__init__()
        self.settings, self.features = model.settings, model.settings.features
        self.stride = describe(self.features.backbone).stride
        self.backbone = load_backbone(model.network)
        self.head = map_readers.HeadReader(
            model.network, self.features, Runtime("cpu", "float32", "float32"), "fc7"
        ).head
        self.svm, self.regression = (
            nn.ParameterDict(to_tensors(each)) for each in (model.svm, model.regression)
        )
        self.faint_below = scoring.FAINT_BELOW["svm" if model.svm else "softmax"]

    def forward(self, image: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        height, width, _ = image.shape
        maps = self.head.prepare(self._map(image))
        # Boxes are in fractions of the image until the end. IoU is the same in any unit.
        scores, boxes = self._candidates(maps, self._propose(maps))
        if self.settings.detect.rescore:
            again = self._candidates(maps, self._most_promising(scores, boxes))
            scores, boxes = torch.cat([scores, again[0]]), torch.cat([boxes, again[1]])
        boxes, scores, classes = self._suppress(scores, boxes)
        return boxes * _sides(width, height), scores, classes

    def _map_shape(self, width: int, height: int) -> tuple[int, int]:
        """`scale.map_shape`"""
        params = self.features
        if isinstance(width, int):
            return map_shape(width, height, params)
        assert params.map_size != "auto"
        sides = _sides(width, height)[:2]
        # Not `prod`, after which OpenVINO gets the sizes wrong.
        factor = params.map_scale or params.map_size / (sides[0] * sides[1]).sqrt()
        longest = None if params.map_tile or params.map_scale else 3 * params.map_size // self.stride
        columns, rows = (sides * factor / self.stride).round().clamp(4, longest)
        return whole(columns, 4), whole(rows, 4)

    def _map(self, image: Tensor) -> Packed:
        """`MapExtractor`, without rounding the map to bytes."""
        columns, rows = self._map_shape(image.shape[1], image.shape[0])
        pixels, tile = resize(image, columns * self.stride, rows * self.stride), self.features.map_tile
        if not tile or (isinstance(rows, int) and max(columns, rows) <= tile):
            cells = self._cells(pixels)
        else:
            cells = self._tiled_cells(pixels, _spans(rows, tile), _spans(columns, tile))
        rows, columns = (rows, columns) if tile else cells.shape[:2]
        small = resize(pixels, 2 * DETAIL_SIDE * columns, 2 * DETAIL_SIDE * rows) / 128 - 1
        detail = small.reshape(rows, 2, DETAIL_SIDE, columns, 2, DETAIL_SIDE, 3).permute(0, 3, 1, 4, 2, 5, 6)
        values = torch.cat([cells, detail.flatten(2)], 2).permute(2, 0, 1)
        return Packed(values, torch.ones(values.shape[0]))  # type: ignore[arg-type]

    def _cells(self, pixels: Tensor) -> Tensor:
        """(h, w, C)"""
        # As one column, because `normalise` has to know the width.
        normal = self.backbone.normalise(pixels.reshape(1, -1, 1, 3), torch.float32)
        maps = self.backbone.shared_map(normal.reshape(1, 3, *pixels.shape[:2]))
        if (
            self.features.map_tile and describe(self.features.backbone).family != "dinov2"
        ):  # it may lose a cell
            maps = interpolate(maps, [side // self.stride for side in pixels.shape[:2]], mode="bilinear")
        return maps[0].permute(1, 2, 0)

    def _tiled_cells(self, pixels: Tensor, down: Tensor, across: Tensor) -> Tensor:
        """A loop's results have one shape, so each tile's core is padded to the largest."""
        lengths = [spans[:, 1] - spans[:, 0] for spans in (down, across)]
        steps = [torch.arange(whole(each.amax(0))) for each in lengths]

        def core(spans: Tensor) -> Tensor:
            part, places = pixels, []
            for axis, (start, end) in enumerate(spans):
                first, last = (
                    (start - MARGIN).clamp(min=0),
                    (end + MARGIN).clamp(max=pixels.shape[axis] // self.stride),
                )
                part = part.index_select(
                    axis, first * self.stride + torch.arange(whole(last - first, 4) * self.stride)
                )
                places.append(torch.minimum(start + steps[axis], end - 1) - first)
            return self._cells(part).index_select(0, places[0]).index_select(1, places[1])

        tiles = torch.stack(torch.broadcast_tensors(down[:, None], across[None]), 2)
        cores = for_each(tiles.flatten(0, 1), core).unflatten(0, tiles.shape[:2])
        cells = cores.transpose(1, 2).flatten(2, 3).flatten(0, 1)
        for axis in (0, 1):
            real = (steps[axis] < lengths[axis][:, None]).flatten().nonzero()[:, 0]
            cells = cells.index_select(axis, real[torch.arange(pixels.shape[axis] // self.stride)])
        return cells

    def _propose(self, maps: Maps) -> Tensor:
        """`HeadReader.propose`, on the whole map at once, with room for as many boxes as its parts have."""
        assert self.head.proposer is not None
        outputs, (rows, columns, _) = self.head.proposer(maps.levels), maps.narrow.shape
        across, down = (
            _count_tiles(side, map_readers.PART_SIDE, map_readers.PART_MARGIN) for side in (columns, rows)
        )
        fewest = (across * down * map_readers.FEWEST_CANDIDATES).clamp(
            min=columns * rows // map_readers.CELLS_A_CANDIDATE
        )
        logits, order = outputs[:, 0].sort(descending=True)
        best = order[(logits > map_readers.LOWEST_LOGIT) | (torch.arange(logits.shape[0]) < fewest)]
        anchors = torch.cat(
            [_anchors(level, stride) for level, stride in zip(maps.levels, STRIDES, strict=True)]
        )
        sides = _sides(columns, rows)
        boxes = _decode(anchors[best] / sides, outputs[best, 1:] * proposer.OFFSET_SCALE)
        usable = ((boxes[:, 2:] - boxes[:, :2]) * sides[:2]).amin(1) > 0.05
        boxes = boxes[usable]
        kept = nms(boxes * sides, outputs[best, 0][usable].sigmoid(), proposer.NMS_IOU)
        return boxes[_first(kept, across * down * self.settings.proposals.max_boxes)]

    def _candidates(self, maps: Maps, regions: Tensor) -> tuple[Tensor, Tensor]:
        """`Scorer.candidates`: scores (N, C) and boxes (N, C, 4)."""

        def score(boxes: Tensor) -> Tensor:
            layers, svm, regression = self.head(maps, boxes), self.svm, self.regression
            scores, offsets = layers["logits"].softmax(1)[:, 1:], layers["offsets"][:, None]
            if svm:
                margins = layers[self.features.layer] @ svm["weights"].T + svm["bias"]
                distance = (margins + 1) / (svm["typical_positive"] + 1).clamp(min=0.05)
                scores = ((2 * distance - 1) * math.log(9)).sigmoid()
            if regression:
                offsets = (
                    torch.einsum("nd,ckd->nck", layers["pool5"], regression["weights"]) + regression["bias"]
                )
            return torch.cat(
                [scores[..., None], _decode(boxes[:, None], offsets).expand(*scores.shape, 4)], 2
            )

        scored = in_pieces(regions, BOXES_AT_ONCE, score)
        return scored[..., 0], scored[..., 1:]

    def _most_promising(self, scores: Tensor, boxes: Tensor) -> Tensor:
        """`Scorer._most_promising`"""
        scores, best = scores.max(1)
        boxes = boxes[torch.arange(best.shape[0]), best]
        usable = ((scores >= scoring.RESCORED_SCORE) & (box_area(boxes) > 0)).nonzero()[:, 0]
        scores, boxes = scores[usable], boxes[usable]
        objects = scores[nms(boxes, scores, self.settings.detect.nms_iou)]
        return boxes[_first(nms(boxes, scores, scoring.RESCORED_IOU), self._room_for(objects))]

    def _suppress(self, scores: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`Scorer._suppress`"""
        params = self.settings.detect
        usable = (scores >= scoring.LOWEST_SCORE) & ((boxes[..., 2:] - boxes[..., :2]).amin(2) > 0)
        rows, classes = usable.nonzero().unbind(1)
        scores, boxes = scores[rows, classes], boxes[rows, classes]
        apart = boxes + 2 * classes[:, None]  # so that boxes overlap only within their class
        kept = nms(apart, scores, params.nms_iou)
        kept = _first(kept, params.max_detections or self._room_for(scores[kept]))

        def vote(own: Tensor) -> Tensor:
            weights = (box_iou(own, apart) >= params.vote_iou) * scores.square()
            return weights @ boxes / weights.sum(1, keepdim=True)

        found = in_pieces(apart[kept], BOXES_AT_ONCE, vote) if params.vote_iou else boxes[kept]
        return found, scores[kept], classes[kept]

    def _room_for(self, scores: Tensor) -> Tensor:
        return (2 * (scores >= self.faint_below).sum()).clamp(min=scoring.USUAL_ROOM)


def _count_tiles(cells: int, longest: int, margin: int) -> Tensor:
    return torch.where(number(cells) <= longest, 1, (number(cells) / (longest - 2 * margin)).ceil())


def _spans(cells: int, longest: int) -> Tensor:
    """`tiles.cut` along one axis: each core's start and end."""
    count = _count_tiles(cells, longest, MARGIN)
    edges = ((torch.arange(whole(count))[:, None] + torch.arange(2)) * number(cells) / count).round()
    return edges.long()


def _sides(width: int, height: int) -> Tensor:
    return torch.stack([number(width), number(height)] * 2)


def _anchors(level: Tensor, stride: float) -> Tensor:
    """`proposer.anchors` of one level."""
    x, y = torch.broadcast_tensors(torch.arange(level.shape[1]), torch.arange(level.shape[0])[:, None])
    places = torch.stack([x, y], 2).flatten(0, 1) + 0.5
    return torch.cat([places - proposer.ANCHOR_SIDE / 2, places + proposer.ANCHOR_SIDE / 2], 1) * stride


def _decode(source: Tensor, offsets: Tensor) -> Tensor:
    """`boxes.decode` and `boxes.clip`"""
    size = source[..., 2:] - source[..., :2]
    centre = source[..., :2] + (offsets[..., :2] + 0.5) * size
    half = size * offsets[..., 2:].clamp(max=MAX_LOG_SCALE).exp() / 2
    return torch.cat([centre - half, centre + half], -1).clamp(0, 1)


def _first(rows: Tensor, count: Tensor | int) -> Tensor:
    return rows[torch.arange(rows.shape[0]) < count]
