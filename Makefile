PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin

.PHONY: demo test lint benchmarks constraints

demo: $(VENV)/.installed
	$(BIN)/python -m kheperad.demo

# The kernels are compiled first, and once. The daemon rightly stops a robot when a crowded machine pauses it
# for 150 ms, so a test that fails beside three others gets one more run, alone.
test: $(VENV)/.dev
	$(BIN)/python -m compileall -q kheperad plugins
	$(BIN)/khepera-evolve test examples/proximity.bin --trials 1 > /dev/null
	$(BIN)/pytest -q -n 4 --cache-clear || { [ $$? = 1 ] && $(BIN)/pytest -q --last-failed; }

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Needs g++, libenki-dev, rt-tests, chromium and real-time rights. Pick some with ONLY="idle throughput".
benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ONLY)

constraints: $(VENV)/.dev
	$(BIN)/pip freeze --exclude-editable > constraints.txt

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "kheperad needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/.installed
