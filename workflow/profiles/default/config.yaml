# Keys in file names say what is up to date, so Snakemake's own records need not.
rerun-triggers: [mtime]
rerun-incomplete: true
# The store locks each job. A lock on the whole folder would outlive a killed run.
nolock: true
scheduler: greedy
