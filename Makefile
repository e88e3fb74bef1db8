PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready

.PHONY: setup demo test lint bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/busdata demo

test: setup
	$(BIN)/python -m pytest -q

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: setup
	$(if $(BUSDATA_TEST_DATA),,$(error Set BUSDATA_TEST_DATA to the folder that docs/accuracy.md describes))
	$(BIN)/python -m benchmarks.accuracy "$(BUSDATA_TEST_DATA)"
	$(BIN)/python -m benchmarks.speed "$(BUSDATA_TEST_DATA)"
	$(BIN)/python -m benchmarks.series
	$(BIN)/python -m benchmarks.splits
	$(BIN)/python -m benchmarks.priors
