PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench docs setup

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
bench: .venv/has-peers .venv/has-unpinned
	$(BIN)/python -m benchmarks $(ONLY)

docs: .venv/has-docs
	$(BIN)/mkdocs build --strict --quiet

setup: .venv/has-docs .venv/has-test .venv/has-lint .venv/has-peers .venv/has-unpinned

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-base: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) .
	@touch $@

# These peers declare ceilings on NumPy or pandas that would hold all else back, and run without them.
.venv/has-unpinned: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-deps sysidentpy==0.9.0 statsforecast==2.1.1 \
		coreforecast==0.0.20 utilsforecast==0.2.17 fugue==0.9.9 triad==1.0.4 adagio==0.2.6 six
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
