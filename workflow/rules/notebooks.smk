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
