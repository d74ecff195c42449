"""From the training split's features to a model. Times are in minutes, sized for VOC2007."""


rule finetune_head:
    """Fine-tune the layers above shared maps."""
    input:
        after("proposals", "features"),
    output:
        result_of("finetune_head"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=gpus,
    shell:
        RUN_JOB


rule learned_proposals:
    """Propose regions in one split's shared maps."""
    input:
        after("features", "finetune_head"),
    output:
        result_of("learned_proposals"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=gpus,
    shell:
        RUN_JOB


rule svm:
    """One SVM a class, with hard-negative mining."""
    input:
        after("proposals", "learned_proposals", "features", "finetune_head"),
    output:
        result_of("svm"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=12000,
        runtime=240,
        gpu=gpus,
    shell:
        RUN_JOB


rule bbox:
    """One ridge regressor a class."""
    input:
        after("proposals", "learned_proposals", "features", "finetune_head"),
    output:
        result_of("bbox"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=12000,
        runtime=120,
        gpu=gpus,
    shell:
        RUN_JOB


rule model:
    """Gather what was learnt into one portable file."""
    localrule: True
    input:
        after("finetune_head", "svm", "bbox"),
    output:
        result_of("model"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
        runtime=10,
    shell:
        RUN_JOB
