PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-slow test-native lint stubs constraints install install-dev

demo: install
	$(BIN)/endcap demo

test: install-dev
	@scripts/install_system_package.sh redis
	$(BIN)/pytest --numprocesses=2 --dist=worksteal

test-slow: install-dev
	@scripts/install_system_package.sh redis
	@scripts/install_test_programs.sh $(VENV)/tools
	PATH="$$PATH:$(abspath $(VENV))/tools/bin" $(BIN)/pytest -m slow --durations=20

test-native:
	ENDCAP_TEST_ENGINE=native $(MAKE) test

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/buf lint
	$(BIN)/python scripts/generate_stubs.py --check
	$(BIN)/python scripts/api_reference.py | diff docs/api.md -
	$(BIN)/python scripts/check_protos.py

stubs: install-dev
	$(BIN)/python scripts/generate_stubs.py
	$(BIN)/python scripts/api_reference.py > docs/api.md
	$(BIN)/python -m endcap.service_config > protos/endcap/service_config.json

# Needs uv. Keeps the pins that still fit; add UPGRADE=--upgrade to move them all.
constraints:
	uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate --quiet \
		--custom-compile-command "make constraints" --output-file constraints.txt $(UPGRADE)

install: $(VENV)/.installed
install-dev: $(VENV)/.installed-dev

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.installed: pyproject.toml constraints.txt | $(BIN)/pip
	@scripts/install_system_package.sh openmp $(BIN)/python
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	@touch $@

$(VENV)/.installed-dev: $(VENV)/.installed
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	@touch $@
