"""From the dataset to each region's features. Times are in minutes, sized for VOC2007."""


rule dataset:
    """Generate or download the images; a folder has been read already."""
    localrule: True
    input:
        upstream("dataset"),
    output:
        marker("dataset/{key}"),
    log:
        ".rcnn/logs/dataset/{key}.log",
    benchmark:
        ".rcnn/benchmarks/dataset/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=2000,
        runtime=120,
    shell:
        RUN_JOB


rule proposals_shard:
    """Selective search on a part of one split."""
    input:
        upstream("proposals"),
    output:
        marker("proposals/{shard}"),
    log:
        ".rcnn/logs/proposals/{shard}.log",
    benchmark:
        ".rcnn/benchmarks/proposals/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: SHARD_CORES
    resources:
        mem_mb=2000,
        runtime=60,
    shell:
        RUN_JOB


rule proposals:
    """Gather one split's shards."""
    localrule: True
    input:
        upstream("proposals"),
    output:
        marker("proposals/{key}"),
    log:
        ".rcnn/logs/proposals/{key}.log",
    benchmark:
        ".rcnn/benchmarks/proposals/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    shell:
        RUN_JOB


rule features_shard:
    """Run the backbone on a part of one split."""
    input:
        upstream("features"),
    output:
        marker("features/{shard}"),
    log:
        ".rcnn/logs/features/{shard}.log",
    benchmark:
        ".rcnn/benchmarks/features/{shard}.tsv"
    conda:
        ENVIRONMENT
    threads: features_threads
    resources:
        mem_mb=4000,
        runtime=720,
        gpu=gpu("features"),
    shell:
        RUN_JOB


rule features:
    """Gather one split's shards."""
    localrule: True
    input:
        upstream("features"),
    output:
        marker("features/{key}"),
    log:
        ".rcnn/logs/features/{key}.log",
    benchmark:
        ".rcnn/benchmarks/features/{key}.tsv"
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=30,
    shell:
        RUN_JOB
