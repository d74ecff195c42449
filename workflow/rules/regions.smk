"""From the dataset to each region's features. Times are in minutes, sized for VOC2007."""


rule dataset:
    """Generate or download the images; a folder has been read already."""
    localrule: True
    output:
        result_of("dataset"),
    log:
        LOG,
    benchmark:
        BENCHMARK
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
        after("dataset"),
    output:
        shard_of("proposals"),
    log:
        LOG,
    benchmark:
        BENCHMARK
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
        after("proposals_shard"),
    output:
        result_of("proposals"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=10,
    shell:
        RUN_JOB


rule weights:
    """Fetch the network's weights."""
    localrule: True
    output:
        result_of("weights"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=3000,
        runtime=30,
    shell:
        RUN_JOB


rule scale:
    """Choose the size of shared maps from the training boxes."""
    localrule: True
    input:
        after("dataset"),
    output:
        result_of("scale"),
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


rule finetune:
    """Fine-tune the whole network on warped regions."""
    input:
        after("weights", "proposals"),
    output:
        result_of("finetune"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: ALL_CORES
    resources:
        mem_mb=8000,
        runtime=1440,
        gpu=gpus,
    shell:
        RUN_JOB


rule features_shard:
    """Run the backbone on a part of one split."""
    input:
        after("proposals", "scale", "weights", "finetune"),
    output:
        shard_of("features"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: features_threads
    resources:
        mem_mb=4000,
        runtime=720,
        gpu=gpus,
    shell:
        RUN_JOB


rule features:
    """Gather one split's shards."""
    localrule: True
    input:
        after("features_shard"),
    output:
        result_of("features"),
    log:
        LOG,
    benchmark:
        BENCHMARK
    conda:
        ENVIRONMENT
    threads: 1
    resources:
        mem_mb=500,
        runtime=30,
    shell:
        RUN_JOB
