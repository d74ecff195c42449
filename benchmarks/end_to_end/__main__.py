"""Every stage and interface, timed in scratch copies of this checkout.

    python benchmarks/end_to_end [start_up] [drivers] [commands] [modern] [scale] [domains]

All parts run by default. `modern` and `domains` take their data from RCNN_TEST_DATA.
"""

import os
import sys
import tempfile
from pathlib import Path

import commands
import domains
import drivers
import scale
import start_up

from rcnn.parallel import available_cores

PARTS = {
    "start_up": start_up.run,
    "drivers": drivers.default_experiment,
    "commands": commands.run,
    "modern": drivers.modern,
    "scale": scale.run,
    "domains": domains.run,
}

if __name__ == "__main__":
    if not set(sys.argv[1:]) <= set(PARTS):
        raise SystemExit(__doc__)
    for variable in ("RCNN_STORE", "DVC_ROOT"):  # a cold run must not find earlier work
        os.environ.pop(variable, None)
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    for name in sys.argv[1:] or PARTS:
        print(f"\n## {name}, on {available_cores()} cores\n", flush=True)
        with tempfile.TemporaryDirectory() as folder:
            PARTS[name](Path(folder))
