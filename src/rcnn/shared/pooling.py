"""Regions pooled from a shared map, as two matrix products. Boxes here are fractions of the image."""

import torch
from torch.nn.functional import grid_sample

SMALLEST_SIDE = 1e-3


def pool(cells: torch.Tensor, boxes: torch.Tensor, bins: int, context: float) -> torch.Tensor:
    """A map (h, w, C) and boxes (N, 4) -> the means (N, bins, bins, C) of a grid laid over each box.

    The grid reaches `context` times the box's size beyond each side. The means are exact integrals of the
    bilinearly interpolated map, which is zero outside the image.
    """
    height, width, channels = cells.shape
    across, down = _grid_shares(boxes, width, height, bins, context, cells.dtype)
    strips = (down.flatten(0, 1) @ cells.flatten(1)).view(-1, width, channels)
    return (across.repeat_interleave(bins, 0) @ strips).view(-1, bins, bins, channels)


def sample(cells: torch.Tensor, boxes: torch.Tensor, bins: int, context: float) -> torch.Tensor:
    """Like `pool`, with the value at each bin's centre. Its time does not grow with the map."""
    steps = ((torch.arange(bins, device=boxes.device) + 0.5) / bins * 2 - 1) * (1 + 2 * context)
    places = torch.stack(torch.meshgrid(steps, steps, indexing="xy"), 2).flatten(0, 1)
    start, end = boxes[:, None, :2], boxes[:, None, 2:]
    points = start + end - 1 + (end - start) * places  # torch counts from -1 to 1
    values = grid_sample(cells.float().permute(2, 0, 1)[None], points[None], align_corners=False)
    return values[0].flatten(1).T.contiguous().to(cells.dtype).view(-1, bins, bins, cells.shape[2])


def pool_each(maps: torch.Tensor, boxes: torch.Tensor, bins: int, context: float) -> torch.Tensor:
    """Like `pool`, for a map (N, C, h, w) of each box's own."""
    across, down = _grid_shares(boxes, maps.shape[3], maps.shape[2], bins, context, maps.dtype)
    return (down[:, None] @ maps @ across[:, None].mT).permute(0, 2, 3, 1)


def box_weights(boxes: torch.Tensor, width: int, height: int, context: float) -> torch.Tensor:
    """(N, height * width): each cell's share in each box's mean."""
    across, down = _grid_shares(boxes, width, height, 1, context, boxes.dtype)
    return (down.mT * across).flatten(1)


def _grid_shares(
    boxes: torch.Tensor, width: int, height: int, bins: int, context: float, dtype: torch.dtype
) -> tuple[torch.Tensor, torch.Tensor]:
    return (
        _bin_shares(boxes[:, 0], boxes[:, 2], width, bins, context).to(dtype),
        _bin_shares(boxes[:, 1], boxes[:, 3], height, bins, context).to(dtype),
    )


def _bin_shares(
    start: torch.Tensor, end: torch.Tensor, cells: int, bins: int, context: float
) -> torch.Tensor:
    """(N, bins, cells): each cell's share in each bin's mean, along one axis."""
    span = (end - start).clamp(min=SMALLEST_SIDE)[:, None] * (1 + 2 * context) * cells
    edges = (start + end)[:, None] / 2 * cells + span * torch.linspace(
        -0.5, 0.5, bins + 1, device=start.device
    )
    centres = torch.arange(cells, device=start.device) + 0.5
    # Bilinear interpolation spreads a cell as a tent, two cells wide. This much of the tent lies before an edge:
    distance = (edges[..., None] - centres).clamp(-1, 1)
    before_edge = 0.5 + distance - distance * distance.abs() / 2
    return before_edge.diff(dim=1) / (span / bins)[..., None]
