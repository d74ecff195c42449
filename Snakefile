"""R-CNN, from images to mAP. params.yaml controls it; any --config or --configfile makes a side run."""


include: "workflow/rules/common.smk"
include: "workflow/rules/regions.smk"
include: "workflow/rules/training.smk"
include: "workflow/rules/testing.smk"


if "study" not in config:

    rule results:
        """Link the finished stages into the results folder, and record them in dvc.lock."""
        default_target: True
        localrule: True
        input:
            MARKERS,
            OUT_OF_DATE,
        output:
            update(f"{RESULTS}/metrics.json"),
        log:
            ".rcnn/logs/results.log",
        conda:
            ENVIRONMENT
        params:
            folder=lambda wildcards, output: os.path.dirname(output[0]),
        shell:
            "sh workflow/pipeline.sh results {params.folder:q} 2>&1 | tee {log:q}"

    include: "workflow/rules/notebooks.smk"

else:

    rule studies:
        """Write each study's table and figure."""
        default_target: True
        localrule: True
        input:
            MARKERS,
            request=STUDIES,
        log:
            ".rcnn/logs/studies.log",
        conda:
            ENVIRONMENT
        shell:
            "RCNN_MODULE=rcnn.studies sh workflow/pipeline.sh {input.request:q} 2>&1 | tee {log:q}"
