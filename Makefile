PYTHON ?= python3
BIN := .venv/bin
PYTEST := $(BIN)/pytest -n 2 --dist worksteal

.PHONY: run install test test-oldest faults load bench gpu-check lint format parts

run: install
	exec $(BIN)/retentia serve --demo $(ARGS)

install: .venv/installed .venv/versioned

test: .venv/installed-dev
	@scripts/install-services.sh --if-possible
	@[ -d node_modules/axe-core ] || npm ci --no-audit --no-fund || echo "Without npm, accessibility is not checked."
	@$(BIN)/python -m compileall -q backend library migrations shared worker  # For the many processes that tests start.
	$(PYTEST) -m "not faults" --durations=25 $(ARGS)

test-oldest: | $(BIN)/pip
	@scripts/install-services.sh --if-possible
	scripts/test-oldest.sh $(ARGS)

faults: .venv/installed-dev
	@scripts/install-services.sh --if-possible
	$(PYTEST) -v -k faults $(ARGS)

load: .venv/installed-dev
	@scripts/install-services.sh
	$(BIN)/python benchmarks/load.py $(ARGS)

bench: .venv/installed-dev
	$(BIN)/pip install --quiet -e '.[bench]'
	$(BIN)/python benchmarks/speed.py $(ARGS)
	$(BIN)/python benchmarks/small_steps.py
	$(BIN)/python benchmarks/overheads.py
	$(BIN)/python benchmarks/importing.py
	$(BIN)/python benchmarks/embedding.py
	$(BIN)/python benchmarks/serving.py
	$(BIN)/python benchmarks/models.py
	$(BIN)/python benchmarks/model_growth.py
	$(BIN)/python benchmarks/large_model.py
	$(BIN)/python benchmarks/watching.py
	$(BIN)/python benchmarks/crowding.py
	$(BIN)/python benchmarks/waiting.py
	$(MAKE) load ARGS=

gpu-check:
	PYTHON=$(if $(wildcard $(BIN)/python),$(BIN)/python,$(PYTHON)) scripts/gpu-check.sh $(DATA)

lint: .venv/installed-dev
	scripts/lint.sh

format: .venv/installed-dev
	$(BIN)/ruff check --fix-only --quiet .
	$(BIN)/ruff format --quiet .
	npm run --silent format

parts: .venv/installed
	$(BIN)/python -P -m retentia.worker.engine.plugins

$(BIN)/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Retentia needs Python 3.11 or later: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	@touch $@ .venv/versioned

# The version is read from git at install, so it is read again when HEAD has moved. Offline, the old one stays.
.venv/versioned: $(wildcard .git/logs/HEAD) | .venv/installed
	-$(BIN)/pip install --quiet --retries 0 --no-deps -e . && touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e '.[dev]'
	@touch $@ .venv/installed .venv/versioned
