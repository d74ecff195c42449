"""The results folder, and the notebooks that show it."""


rule results:
    """Link the finished stages into the results folder, and record them in dvc.lock."""
    default_target: True
    localrule: True
    input:
        # Not ancient(): Snakemake would skip this rule whenever a finished job is run again.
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


rule notebooks:
    """Execute the notebooks in place, on the main results."""
    localrule: True
    input:
        rules.results.output,
        notebooks=glob.glob("notebooks/*.ipynb"),
    log:
        ".rcnn/logs/notebooks.log",
    conda:
        ENVIRONMENT
    shell:
        "RCNN_MODULE=rcnn.explore sh workflow/pipeline.sh {input.notebooks:q} 2>&1 | tee {log:q}"
