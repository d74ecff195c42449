# snakemake --profile workflow/profiles/slurm
# The rules give each job its memory, minutes and GPUs. docs/clusters.md shows how to change them.
executor: slurm
jobs: 100
max-threads: 8   # cores of the largest job
local-cores: 2   # on the submitting node, for the dataset and for gathering results
latency-wait: 60 # seconds for a file to show on a network file system
retries: 1       # a job that was preempted or ran out of time; fine-tuning resumes from its checkpoint
