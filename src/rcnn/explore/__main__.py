"""Executes the notebooks that it is given, in place. `snakemake notebooks` runs it."""

import sys
from pathlib import Path

import nbclient
import nbformat

from rcnn.files import write_atomically

if __name__ == "__main__":
    for path in map(Path, sys.argv[1:]):
        notebook = nbformat.read(path, as_version=4)
        # Without timings, an unchanged result leaves an unchanged file.
        nbclient.execute(notebook, cwd=str(path.parent), record_timing=False)
        for cell in notebook.cells:
            if "outputs" in cell:  # libraries' warnings name the folders of whoever ran it
                cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
        write_atomically(path, nbformat.writes(notebook) + "\n")
