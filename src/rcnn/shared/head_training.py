"""Fine-tuning for shared regions: the backbone stays frozen, and a head learns from the stored maps."""

from collections.abc import Sequence
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch

from rcnn.boxes import best_match, decode, encode
from rcnn.data.dataset import Sample
from rcnn.networks.devices import open_device, upload
from rcnn.networks.network import Network
from rcnn.networks.regions import Regions
from rcnn.networks.runtime import Runtime
from rcnn.networks.weights import to_arrays
from rcnn.params.schema import FeatureParams, FinetuneParams
from rcnn.progress import say
from rcnn.shared.head import MapHead
from rcnn.shared.map_regions import fractions
from rcnn.shared.pooling import SMALLEST_SIDE
from rcnn.training.checkpoints import Checkpoints
from rcnn.training.descent import descend, sum_gradients, training_on, training_type
from rcnn.training.examples import Example, object_labels

# A step has this many pieces whatever the core count, and their gradients are added in order.
PIECES, IMAGES_PER_PIECE = 2, 2
IMAGES_PER_STEP = PIECES * IMAGES_PER_PIECE
FEWEST_STEPS = 400  # under finetune.max_epochs
DEFAULT_WIDTH = 512

NEAR_IOU = 0.3  # proposals from here on are drawn as positives
LABEL_RAMP = 0.2  # a region's share of its class rises from 0 to 1 within this of finetune.positive_iou
REGRESSED_IOU = 0.4
BOX_WEIGHT = 5
REFINED_WEIGHT = 0.5

type Piece = list[tuple[Regions, Sample]]


@dataclass(frozen=True)
class Objects:
    """One image's ground truth, in fractions of the image."""

    boxes: np.ndarray
    labels: np.ndarray  # 1 is the first class
    difficult: np.ndarray


def finetune_head(
    network: Network,
    examples: Sequence[Example],
    classes: Sequence[str],
    features: FeatureParams,
    params: FinetuneParams,
    runtime: Runtime,
    checkpoints: Checkpoints,
    workers: int,
) -> tuple[Network, list[dict[str, float]]]:
    """Returns the network with its trained head, and the loss curve."""
    if params.max_epochs:
        enough = max(params.max_epochs * len(examples) // IMAGES_PER_STEP, FEWEST_STEPS)
        params = params.model_copy(update={"steps": min(params.steps, enough)})
    random, device = np.random.default_rng(params.seed), open_device(runtime)
    epochs = [
        random.permutation(len(examples)) for _ in range(params.steps * IMAGES_PER_STEP // len(examples) + 1)
    ]
    order = np.concatenate(epochs)[: params.steps * IMAGES_PER_STEP].reshape(-1, PIECES, IMAGES_PER_PIECE)

    def load(step: int) -> tuple[int, list[Piece]]:
        return step, [
            [(examples[image].load(), examples[image].sample) for image in piece] for piece in order[step]
        ]

    def gradients(step: int, place: int, piece: Piece) -> tuple[float, Sequence[torch.Tensor]]:
        random = np.random.default_rng([params.seed, step, place])
        loss = _piece_loss(working, piece, classes, params, random) / PIECES
        return loss.item(), torch.autograd.grad(loss, list(working.parameters()))

    def set_gradients(batch: tuple[int, list[Piece]]) -> float:
        working.load_state_dict(head.state_dict())
        losses, pieces = zip(*run(partial(gradients, batch[0]), range(PIECES), batch[1]), strict=True)
        sum_gradients(weights, pieces)
        return sum(losses)

    with training_on(device, min(workers, PIECES)) as run:
        torch.manual_seed(params.seed)
        mean, std = _channel_statistics([examples[image] for image in epochs[0][:64]])
        head = MapHead(len(mean), params.width or DEFAULT_WIDTH, len(classes), features)
        head.mean, head.std = torch.tensor(mean), torch.tensor(std)
        weights = list(head.to(device).parameters())
        # Converted once a step. Autocast would convert fc6 and its gradient at each of four uses.
        working = deepcopy(head).to(training_type(runtime, device))
        say("The layers above the shared map are initialised at random and trained here.")
        losses = descend(head, [], load, set_gradients, params, checkpoints)
    # Half precision halves the model file, and is finer than the bfloat16 that the head mostly runs in.
    arrays = {
        name: array.astype(np.float16) if array.ndim > 1 else array for name, array in to_arrays(head).items()
    }
    return Network(network.origin, network.backbone, arrays), losses


def _channel_statistics(examples: Sequence[Example]) -> tuple[np.ndarray, np.ndarray]:
    maps = (example.load().stored.unpack() for example in examples)
    cells = np.concatenate([each.reshape(len(each), -1)[:, ::7].copy() for each in maps], axis=1)
    std = cells.std(axis=1)
    return cells.mean(axis=1), np.maximum(std, 0.1 * std.mean() or 1)  # a dead channel must not be amplified


def _piece_loss(
    head: MapHead,
    images: Piece,
    classes: Sequence[str],
    params: FinetuneParams,
    random: np.random.Generator,
) -> torch.Tensor:
    """As in detection, the head sees proposals, and then its own refinements of those that it likes."""
    device = head.mean.device
    jittered = max(1, params.positives // (2 * IMAGES_PER_STEP))
    proposed = jittered + max(1, params.background // IMAGES_PER_STEP)
    maps, truths, boxes = [], [], []
    for regions, sample in images:
        labels = np.array(
            [classes.index(name) + 1 if name in classes else 0 for name in sample.labels], np.int64
        )
        truths.append(Objects(fractions(replace(regions, boxes=sample.boxes)), labels, sample.difficult))
        maps.append(head.prepare(regions.stored, random))
        boxes.append(_draw_boxes(fractions(regions), len(object_labels(sample)), jittered, proposed, random))

    def run(boxes: list[np.ndarray]) -> tuple[dict[str, torch.Tensor], torch.Tensor]:
        outputs = head(
            [(each, upload(drawn, device)) for each, drawn in zip(maps, boxes, strict=True)],
            random,
        )
        return outputs, _region_loss(outputs, boxes, truths, params.positive_iou)

    outputs, loss = run(boxes)
    refined = _inside(decode(np.concatenate(boxes), outputs["offsets"].detach().cpu().numpy()))
    background = outputs["logits"].detach().softmax(1)[:, 0].cpu().numpy().astype(float)
    appeal = np.sqrt(np.nan_to_num(1 - background).clip(0)) + 1e-3
    boxes = [
        each[
            jittered
            + random.choice(proposed, proposed // 2, replace=False, p=odds[jittered:] / odds[jittered:].sum())
        ]
        for each, odds in zip(np.split(refined, len(maps)), np.split(appeal, len(maps)), strict=True)
    ]
    return loss + REFINED_WEIGHT * run(boxes)[1]


def _draw_boxes(
    boxes: np.ndarray, objects: int, jittered: int, proposed: int, random: np.random.Generator
) -> np.ndarray:
    """From `training_boxes`: jittered objects, as many proposals near one, then any, favouring the best ranked."""
    truth, proposals = boxes[:objects], np.concatenate([boxes[objects:], [[0, 0, 1, 1]]])
    sources = truth if objects else proposals
    noise = random.normal(size=(jittered, 4)) * [1, 1, 1.6, 1.6] * random.uniform(0.04, 0.26, (jittered, 1))
    moved = decode(sources[random.integers(len(sources), size=jittered)], noise)
    near = random.permutation(np.flatnonzero(best_match(proposals, truth)[0] >= NEAR_IOU))[:jittered]
    others = (random.random(proposed - len(near)) ** 1.5 * len(proposals)).astype(int)
    return _inside(np.concatenate([moved, proposals[near], proposals[others]]))


def _inside(boxes: np.ndarray) -> np.ndarray:
    """Clipped to the image, and left with some area."""
    start = boxes[:, :2].clip(0, 1 - SMALLEST_SIDE)
    return np.hstack([start, boxes[:, 2:].clip(start + SMALLEST_SIDE, 1)], dtype=np.float32)


def _region_loss(
    outputs: dict[str, torch.Tensor], boxes: list[np.ndarray], truths: list[Objects], positive_iou: float
) -> torch.Tensor:
    """Cross-entropy with a target that rises with the region's IoU, and -log IoU of the regressed box."""
    columns = []
    for drawn, truth in zip(boxes, truths, strict=True):
        if len(truth.boxes) == 0:  # an ignored object that nothing overlaps
            truth = Objects(np.array([[2, 2, 3, 3]], np.float32), np.array([0]), np.array([True]))
        overlap, nearest = best_match(drawn, truth.boxes)
        soft = np.clip((overlap - positive_iou + LABEL_RAMP) / (2 * LABEL_RAMP), 0, 1) * (overlap > 0)
        ignored = truth.difficult[nearest] & (soft > 0)
        offsets = encode(drawn, truth.boxes[nearest])
        columns.append(
            (soft.astype(np.float32), truth.labels[nearest], ~ignored, overlap >= REGRESSED_IOU, offsets)
        )
    share, label, counted, regressed, target = (
        upload(np.concatenate(column), outputs["logits"].device) for column in zip(*columns, strict=True)
    )
    log_p = outputs["logits"].log_softmax(1)
    entropy = -share * log_p.gather(1, label[:, None])[:, 0] - (1 - share) * log_p[:, 0]
    # Masks, since selecting rows would wait for a GPU.
    misfit = -_offset_iou(outputs["offsets"], target.where(regressed[:, None], 0)).clamp(min=0.05).log()
    return (entropy * counted + BOX_WEIGHT * misfit * regressed).sum() / len(label)


def _offset_iou(first: torch.Tensor, second: torch.Tensor) -> torch.Tensor:
    """The IoU of the two boxes that two rows of offsets make from one region, with gradients."""
    centres = torch.stack([first[:, :2], second[:, :2]])
    sides = torch.stack([first[:, 2:], second[:, 2:]]).clamp(max=3).exp()
    shared = ((centres + sides / 2).amin(0) - (centres - sides / 2).amax(0)).clamp(min=0).prod(1)
    return shared / (sides.prod(2).sum(0) - shared)
