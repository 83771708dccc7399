PYTHON ?= python3.15
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check --editable
PYTEST := $(BIN)/python -m pytest -q -n logical --dist worksteal
# Benchmark peers that have no build for Python 3.15. benchmarks/peer_worker.py has the same default location.
PEER_PYTHON ?= python3.14
PEER_VENV ?= .venv/peers

.PHONY: demo test test-slow lint benchmark-env peers

demo: $(VENV)/.installed
	$(BIN)/decisionplane study --example wine

test: $(VENV)/.installed-test
	$(PYTEST) -m "not slow"

test-slow: $(VENV)/.installed-test
	$(PYTEST) -m slow

lint: $(VENV)/.installed-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy --strict src
	$(BIN)/lint-imports

benchmark-env: $(VENV)/.installed-benchmarks peers

peers: $(PEER_VENV)/.installed-peers

$(PEER_VENV)/bin/python:
	$(PEER_PYTHON) -m venv $(PEER_VENV)

$(PEER_VENV)/.installed-peers: pyproject.toml | $(PEER_VENV)/bin/python
	$(PEER_VENV)/bin/python -m pip install --quiet --disable-pip-version-check --group peers
	touch $@

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml | $(BIN)/python
	$(INSTALL) .
	touch $@

$(VENV)/.installed-%: pyproject.toml | $(BIN)/python
	$(INSTALL) ".[$*]"
	touch $@
