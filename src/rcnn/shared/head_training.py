"""Fine-tuning for shared regions: the backbone stays frozen, and a head learns from the stored maps."""

from collections.abc import Sequence
from copy import deepcopy
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
import torch

from rcnn.boxes import best_match, decode
from rcnn.networks.devices import open_device, upload
from rcnn.networks.network import Network
from rcnn.networks.runtime import Runtime
from rcnn.networks.weights import to_arrays
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.progress import say
from rcnn.shared.crops import Crop, crops_in, draw_crop, mirrored, whole_image
from rcnn.shared.head import MapHead
from rcnn.shared.losses import region_loss
from rcnn.shared.map_regions import map_sides
from rcnn.shared.pooling import SMALLEST_SIDE
from rcnn.shared.proposer import best_boxes, proposer_loss
from rcnn.shared.schedule import CROPS_A_STEP, count_steps, image_order
from rcnn.training.checkpoints import Checkpoints
from rcnn.training.descent import descend, sum_gradients, training_on, training_type
from rcnn.training.examples import Example

DEFAULT_WIDTH = 512
NEAR_IOU = 0.3  # proposals from here on are drawn as positives
REFINED_WEIGHT = 0.5
PROPOSAL_CANDIDATES = 500
# The last steps see no mirrored maps, and so learn which way up things are.
MIRRORED_SHARE, MIRRORED_PART = 0.75, 0.75
MOST_MIRRORED_CELLS = 1_000_000  # a larger set is not learnt by heart, and has better uses for the steps


class _Gradients(NamedTuple):
    """fc6 holds most of the weights, so its gradient is one product a step, from these two factors."""

    loss: float
    small: Sequence[torch.Tensor]
    fc6_inputs: Sequence[torch.Tensor]
    fc6_outputs: Sequence[torch.Tensor]


def finetune_head(
    network: Network,
    examples: Sequence[Example],
    classes: Sequence[str],
    features: FeatureParams,
    params: FinetuneParams,
    runtime: Runtime,
    checkpoints: Checkpoints,
    workers: int,
    *,
    cells: Sequence[int],
    proposes: bool,
) -> tuple[Network, list[dict[str, float]]]:
    """Returns the network with its trained head, and the loss curve. `cells` has the size of each example's map."""
    crops = [crops_in(each) if features.map_detail else 1 for each in cells]
    params = params.model_copy(update={"steps": count_steps(cells, params)})
    mirrors = params.mirror_maps and sum(cells) <= MOST_MIRRORED_CELLS
    mirrored_steps = MIRRORED_PART * params.steps if mirrors else 0
    order, device = image_order(crops, params), open_device(runtime)

    @lru_cache(2 * CROPS_A_STEP)
    def image(index: int) -> Crop:
        return whole_image(examples[index].load(), examples[index].sample, classes)

    def load(step: int) -> tuple[int, list[Crop]]:
        return step, [image(index) for index in order[step].tolist()]

    def gradients(step: int, place: int, whole: Crop) -> _Gradients:
        """Of one crop, whatever the core count. They are added in order."""
        random = np.random.default_rng([params.seed, step, place])
        crop = draw_crop(whole, random) if features.map_detail else whole
        if step < mirrored_steps and random.random() < MIRRORED_SHARE:
            crop = mirrored(crop, int(random.integers(1, 8)), detail=features.map_detail)
        loss, passes = _crop_loss(working, crop, params, random)
        loss, sums = loss / CROPS_A_STEP, [layers["summed"] for layers in passes]
        found = torch.autograd.grad(loss, [*sums, *_small_weights(working)])
        return _Gradients(
            loss.item(),
            found[len(sums) :],
            [layers["pool5"].detach() for layers in passes],
            found[: len(sums)],
        )

    def set_gradients(batch: tuple[int, list[Crop]]) -> float:
        if working is not head:
            working.load_state_dict(head.state_dict())
        pieces = list(run(partial(gradients, batch[0]), range(CROPS_A_STEP), batch[1]))
        sum_gradients(_small_weights(head), [piece.small for piece in pieces])
        inputs = torch.cat([rows for piece in pieces for rows in piece.fc6_inputs])
        outputs = torch.cat([rows for piece in pieces for rows in piece.fc6_outputs])
        list(
            run(
                lambda part, rows: part.copy_(rows.T @ inputs),
                fc6_gradient.chunk(CROPS_A_STEP),
                outputs.chunk(CROPS_A_STEP, 1),
            )
        )
        return sum(piece.loss for piece in pieces)

    with training_on(device, min(workers, CROPS_A_STEP)) as run:
        torch.manual_seed(params.seed)
        mean, std = _channel_statistics(examples[:: 1 + len(examples) // 64])
        head = MapHead(len(mean), params.width or DEFAULT_WIDTH, len(classes), features, proposes=proposes)
        head.mean, head.std = torch.tensor(mean), torch.tensor(std)
        head.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        head.fc6.weight.grad = fc6_gradient = torch.empty_like(head.fc6.weight)
        # Converted once a step. Autocast would convert fc6 and its gradient at each of four uses.
        dtype = training_type(runtime, device)
        working = head if dtype == torch.float32 else deepcopy(head).to(dtype)
        say("The layers above the shared map are initialised at random and trained here.")
        losses = descend(head, [], load, set_gradients, params, checkpoints, dtype, run)
    # Half precision halves the model file, and is finer than the bfloat16 that the head mostly runs in.
    arrays = {
        name: array.astype(np.float16) if array.ndim > 1 else array for name, array in to_arrays(head).items()
    }
    return Network(network.origin, network.backbone, arrays), losses


def _small_weights(head: MapHead) -> list[torch.nn.Parameter]:
    return [weight for weight in head.parameters() if weight is not head.fc6.weight]


def _channel_statistics(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    def sampled(example: Example) -> np.ndarray:
        stored = example.load().stored
        cells = stored.values.reshape(len(stored), -1)
        return cells[:, :: 1 + cells.shape[1] // 200] * stored.scales[:, None]

    cells = np.concatenate(list(map(sampled, examples)), axis=1)
    std = cells.std(axis=1)
    return cells.mean(axis=1), np.maximum(std, 0.1 * std.mean() or 1)  # a dead channel must not be amplified


def _crop_loss(
    head: MapHead, crop: Crop, params: FinetuneParams, random: np.random.Generator
) -> tuple[torch.Tensor, list[dict[str, torch.Tensor]]]:
    """The loss and the layers of two passes, as in detection: on proposals, and on the head's refinements of them."""
    maps, truth, proposals = head.prepare(crop.stored, random), crop.objects, crop.proposals
    objects, losses, passes = truth.boxes[~truth.difficult], [], []
    if head.proposer:
        outputs, sides = head.proposer(maps.levels), map_sides(crop.stored)
        columns, rows = sides[:2].tolist()
        losses.append(
            proposer_loss(outputs, columns, rows, objects * sides, truth.boxes[truth.difficult] * sides)
        )
        proposals = best_boxes(outputs.detach().cpu().numpy(), columns, rows, PROPOSAL_CANDIDATES)[0] / sides

    def run(boxes: np.ndarray, weight: float) -> dict[str, np.ndarray]:
        passes.append(outputs := head(maps, upload(boxes, head.mean.device), random))
        losses.append(weight * region_loss(outputs, boxes, truth, params.positive_iou))
        return {
            "offsets": outputs["offsets"].detach().cpu().numpy(),
            "softmax": outputs["logits"].detach().softmax(1).cpu().numpy(),
        }

    jittered = max(1, params.positives // (2 * CROPS_A_STEP))
    proposed = jittered + max(1, params.background // CROPS_A_STEP)
    found = run(boxes := _draw_boxes(objects, proposals, jittered, proposed, random), 1)
    appeal = np.sqrt(np.nan_to_num(1 - found["softmax"][jittered:, 0].astype(float)).clip(0)) + 1e-3
    liked = jittered + random.choice(proposed, proposed // 2, replace=False, p=appeal / appeal.sum())
    run(_inside(decode(boxes[liked], found["offsets"][liked])), REFINED_WEIGHT)
    return torch.stack(losses).sum(), passes


def _draw_boxes(
    truth: np.ndarray, proposals: np.ndarray, jittered: int, proposed: int, random: np.random.Generator
) -> np.ndarray:
    """Jittered objects, as many proposals near one, then any, favouring the best ranked."""
    proposals = np.concatenate([proposals, [[0, 0, 1, 1]]])
    sources = truth if len(truth) else proposals
    noise = random.normal(size=(jittered, 4)) * [1, 1, 1.6, 1.6] * random.uniform(0.04, 0.26, (jittered, 1))
    moved = decode(sources[random.integers(len(sources), size=jittered)], noise)
    near = random.permutation(np.flatnonzero(best_match(proposals, truth)[0] >= NEAR_IOU))[:jittered]
    others = (random.random(proposed - len(near)) ** 1.5 * len(proposals)).astype(int)
    return _inside(np.concatenate([moved, proposals[near], proposals[others]]))


def _inside(boxes: np.ndarray) -> np.ndarray:
    """Clipped to the image, and left with some area."""
    start = boxes[:, :2].clip(0, 1 - SMALLEST_SIDE)
    return np.hstack([start, boxes[:, 2:].clip(start + SMALLEST_SIDE, 1)], dtype=np.float32)
