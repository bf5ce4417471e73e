PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test lint bench leaderboard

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

leaderboard: $(VENV)/base.installed $(VENV)/peers/installed
	$(if $(SPLITS),,$(error name folders with train.csv and test.csv: make leaderboard SPLITS="A B"))
	$(BIN)/python benchmarks/leaderboard.py $(SPLITS) --peers $(VENV)/peers/bin/python

$(VENV)/peers/installed: benchmarks/peers.txt
	$(PYTHON) -m venv $(VENV)/peers
	$(VENV)/peers/bin/pip install --quiet --requirement benchmarks/peers.txt
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/base.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	touch $@

$(VENV)/%.installed: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) ".[$*]"
	touch $@
