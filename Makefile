PYTHON ?= python3
CORES ?= 8
BIN := .venv/bin
# Found before .venv joins the path, since that may still hold an older Python.
BASE_PYTHON := $(shell command -v $(PYTHON))
export PATH := $(CURDIR)/$(BIN):$(PATH)

comma := ,
NEEDED := $(shell cat .python-version)
is_recent = $(shell $(1) -c 'import sys; sys.version_info >= ($(subst .,$(comma),$(NEEDED))) and print("yes")' 2>/dev/null)
UV_PIP := VIRTUAL_ENV="$(CURDIR)/.venv" $(BIN)/uv pip

.PHONY: run test lint setup dvc.yaml pins

# The profile is named because some unzip programs break the link `profiles`, where Snakemake looks for it.
run: setup  ## Run the experiment in params.yaml
	$(BIN)/snakemake --cores $(CORES) --workflow-profile workflow/profiles/default

test: lint  ## Lint, check types and run the tests
	$(BIN)/python -m pytest -n 2 --dist worksteal

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy

setup: .venv/installed  ## Create .venv with the pinned versions

.venv/installed: pyproject.toml constraints.txt
	$(if $(call is_recent,$(BIN)/python)$(call is_recent,"$(BASE_PYTHON)"),,$(error This needs Python $(NEEDED) or later, and $(PYTHON) is not. Name one: make PYTHON=python$(NEEDED)))
	$(if $(shell command -v $(CXX)),,$(error LIBLINEAR needs a C++ compiler, and there is no $(CXX). Install g++, or Xcode's command line tools))
	$(if $(call is_recent,$(BIN)/python),,"$(BASE_PYTHON)" -m venv --clear .venv)
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv
	$(UV_PIP) install --compile-bytecode --constraint constraints.txt --editable ".[workflow,onnx,dev]"
	touch $@

dvc.yaml: setup  ## Write dvc.yaml from the table of stages
	sh workflow/pipeline.sh dvc_yaml

# CUDA's libraries follow from torch's version, and differ between platforms.
pins: setup  ## Pin the latest release of every package; the next make installs them
	echo uv | $(UV_PIP) compile --quiet --all-extras --no-annotate --no-header pyproject.toml - \
	  | grep -vE '^(nvidia-|cuda-|triton)' > constraints.new
	mv constraints.new constraints.txt
