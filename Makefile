PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench

demo: $(VENV)/base.installed
	$(BIN)/graftrec demo

test: lint
	$(BIN)/pytest

lint: $(VENV)/dev.installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

bench: $(VENV)/bench.installed
	$(if $(SPLIT),,$(error name a folder with train.csv and test.csv: make bench SPLIT=DIR))
	$(BIN)/python benchmarks/epoch_speed.py "$(SPLIT)/train.csv"
	$(BIN)/python benchmarks/scaling.py
	$(BIN)/python benchmarks/accuracy.py "$(SPLIT)"

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
