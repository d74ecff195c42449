"""R-CNN, from images to mAP. params.yaml controls it; any --config or --configfile makes a side run."""


include: "workflow/rules/common.smk"
include: "workflow/rules/regions.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/testing.smk"


if "study" in config:

    include: "workflow/rules/studies.smk"

else:

    include: "workflow/rules/results.smk"
