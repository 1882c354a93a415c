PYTHON ?= python3
BIN := .venv/bin
# The tests start many processes, which would each compile the package afresh.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run chat test lint bench faults

run: .venv/.product
	@$(BIN)/turnkeeper serve --sign-in $(ARGS)

chat: .venv/.product
	@$(BIN)/turnkeeper chat $(ARGS)

test: .venv/.development
	$(BIN)/pytest -n 3 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/.development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The peers get an environment of their own. LangGraph's store needs a PYTHON that can load SQLite extensions.
bench: .venv/bench/.installed
	.venv/bench/bin/python -m benchmarks.peers

faults: .venv/.development
	$(BIN)/python -m tests.invariants.faults $(ARGS)

$(BIN)/python:
	@$(PYTHON) -m venv .venv </dev/null

.venv/.product: pyproject.toml | $(BIN)/python
	@echo "Installing Turnkeeper into .venv" >&2
	@$(BIN)/python -m pip install --quiet --editable ".[anthropic,postgres,server]" </dev/null >&2
	@touch $@

.venv/.development: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --no-compile --editable ".[dev]"
	@touch $@ .venv/.product

.venv/bench/.installed: pyproject.toml
	$(PYTHON) -m venv .venv/bench
	.venv/bench/bin/python -m pip install --quiet --editable ".[bench]"
	@touch $@
