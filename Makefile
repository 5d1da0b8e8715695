PYTHON ?= python3
BIN := .venv/bin
DATA ?= $(or $(MILKSPEC_DATA),$(wildcard ../shared/data))

.PHONY: demo test lint docs bench

demo: .venv/product
	$(BIN)/milkspec demo $(ARGS)

test: .venv/development
	$(BIN)/pytest -n 2 --dist loadfile $(ARGS)

lint: .venv/development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/development
	$(BIN)/python -m tests.reference_pages

bench: .venv/development
	$(BIN)/python -m tests.benchmarks $(if $(DATA),--data $(DATA)) $(ARGS)

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/product: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable .
	touch $@

.venv/development: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install --quiet --editable '.[dev]'
	touch $@ .venv/product
