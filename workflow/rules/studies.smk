"""snakemake --cores 8 --config study=NAME: see docs/studies.md."""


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
