"""The last job of `snakemake --config study=NAME`."""

import sys

from rcnn.errors import exit_on_error
from rcnn.studies.workflow import write_studies

if __name__ == "__main__":
    with exit_on_error():
        write_studies(sys.argv[1])
