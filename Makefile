PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder
OLDEST := $(abspath $(VENV))/oldest

.PHONY: demo test oldest test-oldest lint docs wheel bench bench-all

demo: $(VENV)/base.installed
	$(BIN)/graftrec demo

test: lint
	$(PYTEST)

# Newer versions' plugins would not load, and old libraries warn about each other.
test-oldest: oldest
	PYTEST_DISABLE_PLUGIN_AUTOLOAD=1 PYTHONPATH="$(CURDIR)/src:$(OLDEST)" NUMBA_CACHE_DIR="$(OLDEST)/kernels" \
		$(PYTEST) -q -p xdist -W ignore::DeprecationWarning -k "not schemathesis" \
		tests/data tests/test_cli.py tests/server/test_answers.py \
		$(addprefix tests/model/test_,storage.py recommend.py update.py export.py)

oldest: $(VENV)/oldest/installed

docs: $(VENV)/dev.installed
	$(BIN)/mkdocs build --strict

# With no compiler: every dependency must come as a wheel.
wheel: | $(BIN)/pip
	rm -rf dist
	$(BIN)/pip wheel --quiet --no-deps --wheel-dir dist .
	.ci/try-install dist/*.whl

lint: $(VENV)/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/bench.installed
	$(BIN)/python -m benchmarks features

bench-all: $(VENV)/recbole.installed $(VENV)/peers/installed
	$(if $(DATA),,$(error name the folder of the public data sets: make bench-all DATA=DIR))
	$(BIN)/python -m benchmarks all "$(DATA)" build/benchmarks --peers $(VENV)/peers/bin/python

# Without its dependencies: the model needs no Ray, which contacts other hosts when it starts.
$(VENV)/recbole.installed: $(VENV)/bench.installed
	$(BIN)/pip install --quiet --no-deps recbole==1.2.1
	touch $@

$(VENV)/peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(VENV)/peers
	$(VENV)/peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

# Laid over the development environment, so only what differs from it is fetched.
$(VENV)/oldest/installed: $(VENV)/dev.installed
	rm -rf $(@D) && mkdir $(@D)
	$(BIN)/python .ci/lower_bounds.py >$(@D)/requirements.txt
	$(BIN)/pip install --quiet --no-compile --no-warn-conflicts --only-binary :all: \
		--target $(@D) --requirement $(@D)/requirements.txt
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
