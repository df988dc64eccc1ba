PYTHON ?= $(or $(shell command -v python$$(cat .python-version)),python3)
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: train test lint
train: $(VENV)/.installed
	$(BIN)/python -m ssl_mnist.train data=mnist_5k steps=1000

test: $(VENV)/.installed-dev
	$(BIN)/pytest -n 2 --dist loadfile

lint: $(VENV)/.installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes oxlint@1.101.0 --config tests/app/oxlintrc.json ssl_mnist/app/static

# A venv of a Python that we do not support is never made, and one that is there is made again.
SUPPORTED = -c 'import sys; sys.exit(sys.version_info < (3, 14))'
ifneq ($(shell $(BIN)/python $(SUPPORTED) 2>/dev/null && echo yes),yes)
.PHONY: $(VENV)/pyvenv.cfg
endif
$(VENV)/pyvenv.cfg:
	@$(PYTHON) $(SUPPORTED) || { echo "Python 3.14 or later is needed: make PYTHON=PATH"; exit 1; }
	$(PYTHON) -m venv $(if $(wildcard $(VENV)/pyvenv.cfg),--clear) $(VENV)

$(VENV)/.installed: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable .
	touch $@

$(VENV)/.installed-%: pyproject.toml $(VENV)/pyvenv.cfg
	$(BIN)/pip install --quiet --editable '.[$*]'
	touch $@ $(VENV)/.installed

include benchmarks/tables.mk
