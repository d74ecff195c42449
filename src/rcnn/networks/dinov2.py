"""DINOv2 (Oquab et al., 2023): timm's vision transformer, with the weights that Meta publishes on the hub."""

import re
from functools import partial
from typing import Any

import timm
import torch

from rcnn.networks.backbone import Backbone, Run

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


class Dinov2(Backbone):
    def __init__(self, name: str) -> None:
        super().__init__()
        size = name.removeprefix("dinov2-")
        # timm antialiases the resized position embeddings, unlike Meta's code. Trained heads expect timm's.
        self.model = timm.create_model(
            f"vit_{size}_patch14_dinov2", dynamic_img_size=True, dynamic_img_pad=True
        )

    def forward(self, images: torch.Tensor) -> torch.Tensor:
        return self.model.forward_intermediates(images, indices=1, norm=True, intermediates_only=True)[0]

    def shared_map(self, images: torch.Tensor, run: Run = map) -> torch.Tensor:
        """Two layers side by side: one at two thirds of the depth, which knows more of edges, and the last."""
        model, patches = self.model, self.model.patch_embed(images)
        tokens, layers = model._pos_embed(patches)[0], []
        for depth, block in enumerate(model.blocks, start=1):
            tokens = _run_block(block, tokens, run)
            if depth in (len(model.blocks) * 2 // 3, len(model.blocks)):
                layers.append(model.norm(tokens[model.num_prefix_tokens :]))
        return torch.cat(layers, 1).view(*patches.shape[:3], -1).permute(0, 3, 1, 2)

    def rename(self, tensors: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
        pattern = re.compile("|".join(map(re.escape, RENAMED)))
        renamed = {
            pattern.sub(lambda found: RENAMED[found[0]], name): value for name, value in tensors.items()
        }
        for name in [name for name in renamed if ".query." in name]:
            parts = [renamed.pop(name.replace("query", part)) for part in ("query", "key", "value")]
            renamed[name.replace("query", "qkv")] = torch.cat(parts)
        return renamed


def _run_block(block: Any, tokens: torch.Tensor, run: Run) -> torch.Tensor:
    """One transformer block on one image. A CPU always does it in two halves, so that two cores can share it."""
    if tokens.device.type != "cpu":
        return block(tokens[None])[0]
    halves = tokens.chunk(2)
    projected = torch.cat(list(run(partial(_project, block), halves)))
    queries, keys, values = projected.view(len(tokens), 3, block.attn.num_heads, -1).permute(1, 2, 0, 3)
    return torch.cat(list(run(partial(_attend, block, keys, values), halves, queries.chunk(2, dim=1))))


@torch.inference_mode()
def _project(block: Any, tokens: torch.Tensor) -> torch.Tensor:
    return block.attn.qkv(block.norm1(tokens))


@torch.inference_mode()
def _attend(
    block: Any, keys: torch.Tensor, values: torch.Tensor, tokens: torch.Tensor, queries: torch.Tensor
) -> torch.Tensor:
    # In bfloat16, plain products are over twice as fast as torch's fused attention for CPUs.
    heads = [
        (q @ k.T).softmax(-1) @ v for q, k, v in zip(queries * block.attn.scale, keys, values, strict=True)
    ]
    tokens = tokens + block.ls1(block.attn.proj(torch.cat(heads, 1)))
    return tokens + block.ls2(block.mlp(block.norm2(tokens)))
