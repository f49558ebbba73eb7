PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint

demo: .venv/.local
	$(BIN)/promptablate run experiments/demo.yaml

test: .venv/.dev
	$(BIN)/python -m pytest -q -n 2 --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# torch comes through pip, which follows the machine's own settings for a CPU or GPU build.
# uv installs the rest, many times faster.
.venv/.base:
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install -q uv torch==2.13.0
	touch $@

.venv/.local .venv/.dev: .venv/.%: .venv/.base pyproject.toml
	$(BIN)/uv pip install -q --compile-bytecode --python $(BIN)/python -e '.[$*]'
	touch $@
