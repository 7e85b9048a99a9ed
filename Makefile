PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint docs check-install clean

demo: .venv/runtime-installed
	$(BIN)/python examples/demo.py

test: .venv/dev-installed
	$(MAKE) --jobs 2 lint docs
	$(BIN)/python -m compileall -q src
	$(BIN)/pytest -n 2 --dist worksteal -m "not once"
	NUMBA_BOUNDSCHECK=1 $(BIN)/pytest -n 2 --dist worksteal -m kernels

lint: .venv/dev-installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The manual, as a site in build/manual. A broken link or docstring fails it.
docs: .venv/dev-installed
	rm -rf docs/reference/generated
	$(BIN)/sphinx-build --quiet --fail-on-warning --fresh-env --jobs 2 docs build/manual

# Installs from a wheel and from a git URL, then runs the main job outside the checkout.
check-install:
	sh .ci/check-install "$(PYTHON)"

clean:
	rm -rf .venv .*_cache .hypothesis build dist docs/reference/generated

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Run make with PYTHON= set to Python 3.11 or later.")'
	$(PYTHON) -m venv .venv

.venv/runtime-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# The pip that comes with Python may be too old to read dependency groups.
.venv/dev-installed: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet 'pip>=25.1'
	$(BIN)/python -m pip install --quiet --editable '.[dask,export]' --group dev
	touch $@
