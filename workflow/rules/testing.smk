"""From the test split to metrics and the report. Times are in minutes, sized for VOC2007."""


rule recall:
    """How well the proposals cover the test objects."""
    input:
        upstream("recall"),
    output:
        marker("recall/{key}"),
    log:
        ".rcnn/logs/recall/{key}.log",
    benchmark:
        ".rcnn/benchmarks/recall/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=1000,
        runtime=10,
    shell:
        RUN_JOB


rule detect:
    """Score, regress and suppress the test regions."""
    input:
        upstream("detect"),
    output:
        marker("detect/{key}"),
    log:
        ".rcnn/logs/detect/{key}.log",
    benchmark:
        ".rcnn/benchmarks/detect/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=4000,
        runtime=240,
        gpu=gpu("detect"),
    shell:
        RUN_JOB


rule evaluate:
    """Average precision, with and without box regression."""
    input:
        upstream("evaluate"),
    output:
        marker("evaluate/{key}"),
    log:
        ".rcnn/logs/evaluate/{key}.log",
    benchmark:
        ".rcnn/benchmarks/evaluate/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    shell:
        RUN_JOB


rule report:
    """One HTML page about the run."""
    input:
        upstream("report"),
    output:
        marker("report/{key}"),
    log:
        ".rcnn/logs/report/{key}.log",
    benchmark:
        ".rcnn/benchmarks/report/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    shell:
        RUN_JOB
