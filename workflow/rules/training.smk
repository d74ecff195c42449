"""From the training split to a model. Times are in minutes, sized for VOC2007."""


rule finetune:
    """Fetch the network, and fine-tune it on warped regions if finetune.steps is above 0."""
    input:
        upstream("finetune"),
    output:
        marker("finetune/{key}"),
    log:
        ".rcnn/logs/finetune/{key}.log",
    benchmark:
        ".rcnn/benchmarks/finetune/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: finetune_threads
    resources:
        mem_mb=8000,
        runtime=1440,
        gpu=gpu("finetune"),
    shell:
        RUN_JOB


rule head:
    """Fine-tune the layers above shared maps."""
    input:
        upstream("head"),
    output:
        marker("head/{key}"),
    log:
        ".rcnn/logs/head/{key}.log",
    benchmark:
        ".rcnn/benchmarks/head/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=4000,
        runtime=120,
        gpu=gpu("head"),
    shell:
        RUN_JOB


rule svm:
    """One SVM a class, with hard-negative mining."""
    input:
        upstream("svm"),
    output:
        marker("svm/{key}"),
    log:
        ".rcnn/logs/svm/{key}.log",
    benchmark:
        ".rcnn/benchmarks/svm/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=12000,
        runtime=240,
        gpu=gpu("svm"),
    shell:
        RUN_JOB


rule bbox:
    """One ridge regressor a class."""
    input:
        upstream("bbox"),
    output:
        marker("bbox/{key}"),
    log:
        ".rcnn/logs/bbox/{key}.log",
    benchmark:
        ".rcnn/benchmarks/bbox/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=12000,
        runtime=120,
        gpu=gpu("bbox"),
    shell:
        RUN_JOB


rule model:
    """Gather what was learnt into one portable file."""
    localrule: True
    input:
        upstream("model"),
    output:
        marker("model/{key}"),
    log:
        ".rcnn/logs/model/{key}.log",
    benchmark:
        ".rcnn/benchmarks/model/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
        runtime=10,
    shell:
        RUN_JOB
