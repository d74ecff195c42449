"""From the test split to metrics and the report. Times are in minutes, sized for VOC2007."""


rule recall:
    """How well the proposals cover the test objects."""
    input:
        after("proposals", "learned_proposals"),
    output:
        result_of("recall"),
    log:
        LOG,
    benchmark:
        BENCHMARK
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
        after("model", "proposals", "learned_proposals", "features"),
    output:
        result_of("detect"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=4000,
        runtime=240,
        gpu=gpus,
    shell:
        RUN_JOB


rule evaluate:
    """Average precision, and the model with its threshold."""
    input:
        after("detect", "recall"),
    output:
        result_of("evaluate"),
    log:
        LOG,
    benchmark:
        BENCHMARK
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
        after("evaluate"),
    output:
        result_of("report"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=2000,
        runtime=10,
    shell:
        RUN_JOB
