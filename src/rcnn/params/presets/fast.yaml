# `modern` with a quarter of the cells and a narrower head, for video and small machines.
like: modern
features: {map_budget: 0.25, bins: 5}
finetune: {width: 256}
