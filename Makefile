# Override on the command line: make setup DEVICE=cpu PYTHON=python3.12
SUPPORTED := import sys; sys.exit(sys.version_info[:2] not in [(3, 11), (3, 12)])
PYTHON = $(shell for python in python3 python3.12 python3.11; do $$python -c '$(SUPPORTED)' 2>/dev/null && echo $$python && break; done)
DEVICE := $(shell nvidia-smi -L 2>/dev/null | grep -q '^GPU' && echo gpu || echo cpu)
PADDLE_INDEX = $(shell sed -n 's/^--extra-index-url //p' requirements.txt)

BIN := .venv/bin
# mypy and import-linter need the installed shape, in which kmcast is a folder.
LINKS := build/lint

.PHONY: setup demo test lint

setup: .venv/installed-$(DEVICE)

demo: setup
	$(BIN)/python kmcast.py mode=simulate experiment=demo
	$(BIN)/python kmcast.py experiment=demo
	$(BIN)/python kmcast.py mode=eval experiment=demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest --numprocesses auto --maxprocesses 4 --dist loadfile

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	@mkdir -p $(LINKS)/kmcast && cd $(LINKS)/kmcast && ln -sf ../../../kmcast.py __init__.py \
		&& ln -sf $(addprefix ../../../,conf core data model modes) .
	cd $(LINKS) && ../../$(BIN)/lint-imports --no-cache ../../pyproject.toml
	cd $(LINKS) && ../../$(BIN)/mypy --config-file ../../pyproject.toml -p kmcast

$(BIN)/pip:
	$(or $(PYTHON),$(error KMCast needs Python 3.11 or 3.12. Install one, or name it: make PYTHON=/path/to/python)) -m venv .venv

# Paddle's two builds share their files, so a change of device removes the other build first.
.venv/installed-cpu: OTHER_BUILD = paddlepaddle-gpu
.venv/installed-gpu: OTHER_BUILD = paddlepaddle
.venv/installed-gpu: PIP_OPTIONS = --extra-index-url $(PADDLE_INDEX)
.venv/installed-gpu: requirements.txt
.venv/installed-cpu .venv/installed-gpu: pyproject.toml | $(BIN)/pip
	@rm -f .venv/installed-*
	@if $(BIN)/pip show --quiet $(OTHER_BUILD) 2>/dev/null; then $(BIN)/pip uninstall --yes $(OTHER_BUILD); fi
	$(BIN)/pip install $(PIP_OPTIONS) --editable '.[$(DEVICE),grib,dev]'
	@touch $@
