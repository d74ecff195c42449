"""Settings that make any preset train in seconds, offline. Every method has to use all of them."""

import json

TINY = {
    "proposals.mode": "single",
    "proposals.max_boxes": 60,
    "features.backbone": "test_resnet",
    "features.weights": "random",
    "finetune.steps": 20,
    "features.bins": 3,
    "run.shards": 1,
}
SET_TINY = [argument for key, value in TINY.items() for argument in ("--set", f"{key}={json.dumps(value)}")]
