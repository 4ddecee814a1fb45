PYTHON ?= python3
PYTEST_ARGS ?=
DEMO_ARGS ?=
BENCH ?=
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --constraint constraints.txt

.PHONY: demo test lint bench chaos check-deploy kafka proto pin

demo: .venv/.base
	$(BIN)/spallwatch demo $(DEMO_ARGS)

test: lint
	$(BIN)/pytest $(PYTEST_ARGS)

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(BENCH)

chaos: .venv/.dev
	$(BIN)/python -m tools.chaos

check-deploy: .venv/.dev
	$(BIN)/python -m tools.check_deploy

kafka: .venv/.dev
	$(BIN)/python -m tools.kafka

proto: .venv/.dev
	$(BIN)/python tools/generate_protos.py

pin: $(BIN)/uv
	$(BIN)/uv pip compile --quiet pyproject.toml --all-extras --universal --python-version 3.11 \
		--no-header --no-annotate --output-file constraints.txt

$(BIN)/uv:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt uv

.venv/.base: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable .
	@touch $@

.venv/.dev: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[train,dev]'
	@touch $@

.venv/.bench: pyproject.toml constraints.txt | $(BIN)/uv
	$(INSTALL) --editable '.[train,dev,bench]'
	@touch $@
