PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
SCRATCH ?= .bench
CONSUMERS := .venv/consumers

.PHONY: setup demo test test-consumers test-ship lint bench

setup: $(READY)

$(READY): pyproject.toml constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/busdata demo

test: setup
	OMP_NUM_THREADS=1 $(BIN)/python -m pytest -q --numprocesses auto --maxprocesses 8 --dist loadfile

# Beside the development set, so that no other test can import them.
$(CONSUMERS)/.ready: consumers/requirements.txt | setup
	rm -rf $(CONSUMERS)
	$(BIN)/python -m pip install --quiet --no-deps --target $(CONSUMERS) --requirement consumers/requirements.txt
	touch $@

test-consumers: $(CONSUMERS)/.ready
	PYTHONPATH=$(CONSUMERS) $(BIN)/python -m pytest -q consumers

test-ship:
	PYTHON=$(PYTHON) tests/ship.sh

lint: setup
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy

bench: setup
	$(if $(BUSDATA_TEST_DATA),,$(error Set BUSDATA_TEST_DATA to the folder that docs/accuracy.md describes))
	$(BIN)/python -m compileall -q busdata trainers # as pip has done for the peers
	$(BIN)/python -m benchmarks.accuracy "$(BUSDATA_TEST_DATA)"
	$(BIN)/python -m benchmarks.speed "$(BUSDATA_TEST_DATA)" $(SCRATCH)
	$(BIN)/python -m benchmarks.speed "$(BUSDATA_TEST_DATA)" $(SCRATCH) 7800
	$(BIN)/python -m benchmarks.real "$(BUSDATA_TEST_DATA)" $(SCRATCH)
	for images in 780 7800; do $(BIN)/python -m benchmarks.models $(SCRATCH) $$images || exit; done
	$(BIN)/python -m benchmarks.series
	$(BIN)/python -m benchmarks.splits balance
	$(BIN)/python -m benchmarks.splits speed
	$(BIN)/python -m benchmarks.priors
	$(BIN)/python -m benchmarks.ratnet_step
	$(BIN)/python -m benchmarks.text_guided_step
	$(BIN)/python -m benchmarks.scale $(SCRATCH)
