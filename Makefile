PYTHON ?= python3
NEWEST_PYTHON ?= python3.15
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt --editable
QUICK := tests/test_kernels.py tests/store/test_kinds.py tests/estimator tests/stages tests/tables/test_dates.py \
	tests/cli/test_fit_predict.py tests/cli/test_forecast.py tests/cli/test_cases.py tests/cli/test_rows.py

.PHONY: demo test test-uncompiled test-lowest test-newest lint bench docs setup

demo: .venv/has-base
	$(BIN)/orthoecho demo

test: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --quiet

# Plain Python checks the bounds that compiled kernels do not.
test-uncompiled: .venv/has-test
	NUMBA_DISABLE_JIT=1 $(BIN)/pytest --numprocesses auto --maxprocesses 4 --quiet tests/test_kernels.py

# A quick set, on the lowest version that pyproject.toml allows of each dependency.
test-lowest: .venv/lowest/ready
	.venv/lowest/bin/pytest --numprocesses auto --maxprocesses 4 --quiet $(QUICK)

.venv/lowest/ready: pyproject.toml | $(BIN)/python
	$(PYTHON) -m venv $(@D)
	sed -n '/^dependencies/,/^]/s/^ *"\(.*\)>=\([0-9.]*\).*/\1==\2/p' pyproject.toml > $(@D)/versions.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/versions.txt --editable . \
		hypothesis openpyxl pytest pytest-xdist
	@touch $@

# The same set on the newest Python, for which some extras and peers have no build.
test-newest: .venv/newest/ready
	.venv/newest/bin/pytest --numprocesses auto --maxprocesses 4 --quiet $(QUICK)

.venv/newest/ready: pyproject.toml constraints.txt | $(BIN)/python
	$(NEWEST_PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --constraint constraints.txt --editable . \
		hypothesis openpyxl pytest pytest-xdist
	@touch $@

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
	$(BIN)/python -m pip install --quiet --no-deps sysidentpy==0.9.2 statsforecast==2.1.1 \
		coreforecast==0.0.20 utilsforecast==0.2.17 fugue==0.9.9 triad==1.0.4 adagio==0.2.6 six
	@touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) ".[$*]"
	@touch $@
