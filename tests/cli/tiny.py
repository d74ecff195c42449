"""Settings that make any preset train in seconds, offline."""

import json

TINY = {
    "proposals.mode": "single",
    "proposals.max_boxes": 60,
    "features.backbone": "test_resnet",
    "features.weights": "random",
    "features.map_size": 256,
    "finetune.steps": 20,
    "finetune.width": 32,
    "features.bins": 3,
    "run.shards": 1,
}
SET_TINY = [argument for key, value in TINY.items() for argument in ("--set", f"{key}={json.dumps(value)}")]
