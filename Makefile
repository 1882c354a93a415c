PYTHON ?= python3
BIN := .venv/bin

.PHONY: run chat test lint bench faults

run: .venv/.product
	@$(BIN)/turnkeeper serve --sign-in $(ARGS)

chat: .venv/.product
	@$(BIN)/turnkeeper chat $(ARGS)

test: .venv/.development
	$(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.development
	$(BIN)/python -m benchmarks.growth $(ARGS)

faults: .venv/.development
	$(BIN)/python -m tests.faults $(ARGS)

$(BIN)/python:
	@$(PYTHON) -m venv .venv </dev/null

.venv/.product: pyproject.toml | $(BIN)/python
	@echo "Installing Turnkeeper into .venv" >&2
	@$(BIN)/python -m pip install --quiet --editable ".[anthropic,postgres,server]" </dev/null >&2
	@touch $@

.venv/.development: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	@touch $@ .venv/.product
