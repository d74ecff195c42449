PYTHON ?= python3
CORES ?= 8
BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)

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
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --constraint constraints.txt --editable ".[workflow,dev]"
	touch $@

dvc.yaml: setup  ## Write dvc.yaml from the table of stages
	sh workflow/pipeline.sh dvc_yaml

# CUDA's libraries follow from torch's version. On Arm Linux, 2.9 is a CPU build that is gigabytes smaller.
pins: setup  ## Pin what .venv holds now
	$(BIN)/python -m pip freeze --exclude-editable | grep -viE '^(nvidia-|cuda-|triton)' \
	  | sed -E 's/^torch(vision)?==.*/&; platform_machine != "aarch64"/' > constraints.txt
	printf '%s; platform_machine == "aarch64"\n' torch==2.9.1 torchvision==0.24.1 >> constraints.txt
