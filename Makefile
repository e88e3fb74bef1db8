PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
CONSUMERS ?= consumers/.venv

.PHONY: setup demo test test-consumers lint bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/busdata demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile

# Torch comes first and alone, so that nothing picks another build; --no-deps keeps torchvision out.
$(CONSUMERS)/.ready: consumers/requirements.txt pyproject.toml
	$(PYTHON) -m venv $(CONSUMERS)
	$(CONSUMERS)/bin/python -m pip install --quiet torch==2.13.0
	$(CONSUMERS)/bin/python -m pip install --quiet --no-deps --requirement consumers/requirements.txt --editable .
	touch $@

test-consumers: $(CONSUMERS)/.ready
	$(CONSUMERS)/bin/python -m pytest -q consumers

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: setup
	$(if $(BUSDATA_TEST_DATA),,$(error Set BUSDATA_TEST_DATA to the folder that docs/accuracy.md describes))
	$(BIN)/python -m benchmarks.accuracy "$(BUSDATA_TEST_DATA)"
	$(BIN)/python -m benchmarks.speed "$(BUSDATA_TEST_DATA)"
	$(BIN)/python -m benchmarks.series
	$(BIN)/python -m benchmarks.splits balance
	$(BIN)/python -m benchmarks.splits speed
	$(BIN)/python -m benchmarks.priors
