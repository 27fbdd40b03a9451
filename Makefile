PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench setup

demo: .venv/has-base
	$(BIN)/orthoecho demo

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --quiet

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# ONLY names some of the benchmarks: make bench ONLY=reservoir
bench: .venv/has-peers
	$(BIN)/python -m benchmarks $(ONLY)

setup: .venv/has-test .venv/has-lint .venv/has-peers

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
