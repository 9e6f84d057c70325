PYTHON ?= python3
JOBS ?= 3
VENV := .venv
BIN := $(VENV)/bin
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test test-system compiled lint reference benchmarks pictures constraints

demo: $(VENV)/.installed
	$(BIN)/python -m kheperad.cli.demo

# The daemon rightly stops a robot when a crowded machine pauses it, so real-time tests run one at a time.
test: compiled
	$(BIN)/pytest -q -m 'not system and not realtime' -n $(JOBS) --dist worksteal
	$(BIN)/pytest -q -m 'not system and realtime'

# A browser, Prometheus, Dask, an installed wheel, the manual's commands and long workflows.
test-system: compiled
	$(BIN)/pytest -q -m 'system and not realtime' -n $(JOBS) --dist worksteal
	$(BIN)/pytest -q -m 'system and realtime'

compiled: $(VENV)/.dev
	$(BIN)/python -m compileall -q kheperad plugins
	XDG_CACHE_HOME=$(CURDIR)/.cache MPLCONFIGDIR=$(CURDIR)/.cache/matplotlib $(BIN)/python -m tests.compiling

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

reference: $(VENV)/.dev
	$(BIN)/python docs/reference/build.py

# Needs g++, libenki-dev, rt-tests, chromium and real-time rights. Pick some with ONLY="idle throughput".
benchmarks: $(VENV)/.dev
	$(BIN)/python -m benchmarks $(ONLY)

# The pictures of the live page in docs/. Needs chromium.
pictures: $(VENV)/.dev
	$(BIN)/python -m docs.pictures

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
