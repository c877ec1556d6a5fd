PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python --compile-bytecode

.PHONY: demo test quick lint bench pin

demo: .venv/.run
	$(BIN)/locum demo

test: .venv/.dev
	$(BIN)/pytest -n auto --dist worksteal

quick: .venv/.dev
	$(BIN)/pytest -n $$(nproc) --dist worksteal -m "not slow"

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.dev
	for name in rounds commands mcp_tools logbook fleet sandbox canary "check cheats"; do \
		$(BIN)/python -m benchmarks.$$name || exit; done

pin: $(BIN)/uv
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header \
		pyproject.toml --all-extras --group dev -o requirements/dev.txt
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --generate-hashes --no-header --no-annotate \
		pyproject.toml requirements/build.in -c requirements/dev.txt -o requirements/run.txt

# Debian's Python cannot put pip in an environment unless python3-venv is installed. The system's pip will do.
$(BIN)/uv:
	$(PYTHON) -m venv .venv || $(PYTHON) -m venv --clear --without-pip .venv
	sed -n '/^uv==/,/[^\\]$$/p' requirements/run.txt > .venv/uv.txt
	if [ -x $(BIN)/pip ]; then pip=$(BIN)/pip; else pip="$(PYTHON) -m pip --python $(BIN)/python"; fi; \
		$$pip install --quiet --require-hashes -r .venv/uv.txt

.venv/.run .venv/.dev: .venv/.%: requirements/%.txt pyproject.toml | $(BIN)/uv
	$(INSTALL) --require-hashes -r $<
	$(INSTALL) --no-deps --no-build-isolation -e .
	touch $@
