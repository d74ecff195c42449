#!/bin/sh
# Runs a pipeline command on this checkout's own source, which in a temporary DVC experiment is not the installed one.
PYTHONPATH="$PWD/src${PYTHONPATH:+:$PYTHONPATH}"
export PYTHONPATH
# The environment that `make` creates serves when none is active.
command -v rcnn >/dev/null || PATH="${DVC_ROOT:-$PWD}/.venv/bin:$PATH"
exec python -m "${RCNN_MODULE:-rcnn.pipeline}" "$@"
