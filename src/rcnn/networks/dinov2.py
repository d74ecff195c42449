"""DINOv2 (Oquab et al., 2023), with the weights that Meta publishes on the hub.

It is timm's network under timm's names, which stored models use. timm itself takes over a second to import.
"""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch
from torch import nn
from torch.nn.functional import gelu, interpolate, pad

from rcnn.networks import attention
from rcnn.networks.backbone import Backbone, Run
from rcnn.networks.catalogue import describe
lazy from rcnn.networks.int8_blocks import Int8Block

TRAINED_SIDE, EPSILON = 37, 1e-6
# Meta's names for the weights, and timm's.
RENAMED = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.position_embeddings": "pos_embed",
    "embeddings.cls_token": "cls_token",
    "encoder.layer": "blocks",
    "attention.attention": "attn",
    "attention.output.dense": "attn.proj",
    "layer_scale": "ls",
    "lambda1": "gamma",
    "layernorm": "norm",
}


class Block(nn.Module):
    """In two steps, each of which can take any part of the tokens."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(channels, EPSILON), nn.LayerNorm(channels, EPSILON)
        self.attn: Any = nn.ModuleDict(
            {"qkv": nn.Linear(channels, 3 * channels), "proj": nn.Linear(channels, channels)}
        )
        self.mlp: Any = nn.ModuleDict(
            {"fc1": nn.Linear(channels, 4 * channels), "fc2": nn.Linear(4 * channels, channels)}
        )
        self.ls1, self.ls2 = (nn.ParameterDict({"gamma": torch.full((channels,), 1e-5)}) for _ in range(2))

    def project(self, tokens: torch.Tensor) -> torch.Tensor:
        """Queries, keys and values, side by side."""
        return self.attn.qkv(self.norm1(tokens))

    def finish(self, tokens: torch.Tensor, attended: torch.Tensor) -> torch.Tensor:
        tokens = tokens + self.ls1["gamma"] * self.attn.proj(attended)
        return tokens + self.ls2["gamma"] * self.mlp.fc2(gelu(self.mlp.fc1(self.norm2(tokens))))


class Dinov2(Backbone):
    def __init__(self, name: str) -> None:
        super().__init__()
        channels, self.patch = describe(name).channels, describe(name).stride
        self.model = model = nn.Module()
        model.cls_token = nn.Parameter(torch.zeros(1, 1, channels))
        model.pos_embed = nn.Parameter(0.02 * torch.randn(1, 1 + TRAINED_SIDE**2, channels))
        model.patch_embed = nn.ModuleDict({"proj": nn.Conv2d(3, channels, self.patch, self.patch)})
        model.blocks = nn.ModuleList(Block(channels) for _ in range(24 if name.endswith("large") else 12))
        model.norm = nn.LayerNorm(channels, EPSILON)
        self.parts: Callable[[int, int], Sequence[attention.Part]] = attention.halves

    def take_shortcuts(self, *, sparse: bool, int8: bool, dtype: torch.dtype) -> None:
        if sparse:
            self.parts = attention.windows
        if int8:  # a few channels dwarf the others in the first block, which bytes cannot hold
            first, *others = self.model.blocks
            self.model.blocks = nn.ModuleList([first, *(Int8Block(block, dtype) for block in others)])

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self._layers(images, _run_block, len(self.model.blocks))

    def shared_map(self, images: torch.Tensor, run: Run = map) -> torch.Tensor:
        """Two layers side by side: one at two thirds of the depth, which knows more of edges, and the last."""
        depth, step = len(self.model.blocks), _run_block
        if images.is_cpu and not torch.compiler.is_exporting():
            parts = self.parts(*(-(-side // self.patch) for side in images.shape[2:]))
            step = partial(_run_in_parts, parts=parts, run=run)
        return self._layers(images, step, depth * 2 // 3, depth)

    def _layers(
        self, images: torch.Tensor, step: Callable[[Any, torch.Tensor], torch.Tensor], *depths: int
    ) -> torch.Tensor:
        model, (height, width) = self.model, images.shape[2:]
        patches = model.patch_embed.proj(pad(images, (0, -width % self.patch, 0, -height % self.patch)))
        count, _, rows, columns = patches.shape
        first = (model.cls_token + model.pos_embed[:, :1]).expand(count, -1, -1)
        tokens, layers = torch.cat([first, (patches + self._places(rows, columns)).flatten(2).mT], 1), []
        for depth, block in enumerate(model.blocks, start=1):
            tokens = step(block, tokens)
            if depth in depths:
                layers.append(model.norm(tokens[:, 1:].to(patches.dtype)))
        return torch.cat(layers, 2).view(count, rows, columns, -1).permute(0, 3, 1, 2)

    def _places(self, rows: int, columns: int) -> torch.Tensor:
        trained = self.model.pos_embed[:, 1:].reshape(1, TRAINED_SIDE, TRAINED_SIDE, -1).permute(0, 3, 1, 2)
        # Antialiased as in timm, and unlike Meta's code. Trained heads expect that.
        return interpolate(trained.float(), (rows, columns), mode="bicubic", antialias=True).to(trained.dtype)

    def rename(self, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        pattern = re.compile("|".join(map(re.escape, RENAMED)))
        renamed = {
            pattern.sub(lambda found: RENAMED[found[0]], name): value for name, value in tensors.items()
        }
        for name in [name for name in renamed if ".query." in name]:
            parts = [renamed.pop(name.replace("query", part)) for part in ("query", "key", "value")]
            renamed[name.replace("query", "qkv")] = torch.cat(parts)
        return renamed


def _run_block(block: Any, tokens: torch.Tensor) -> torch.Tensor:
    return block.finish(tokens, attention.attend(*block.project(tokens).chunk(3, 2)))


def _run_in_parts(
    block: Any, tokens: torch.Tensor, parts: Sequence[attention.Part], run: Run
) -> torch.Tensor:
    """A CPU always takes an image in the same parts, so that cores can share it and give the same result as one."""
    on_thread, halves = torch.inference_mode(), tokens.chunk(2, 1)
    projected = torch.cat(list(run(on_thread(block.project), halves)), 1)
    attended = torch.empty(tokens.shape, dtype=projected.dtype)
    for part, rows in zip(
        parts, run(on_thread(partial(attention.attend_part, projected)), parts), strict=True
    ):
        attended[0].index_copy_(0, part.queries, rows[0])
    return torch.cat(list(run(on_thread(block.finish), halves, attended.chunk(2, 1))), 1)
