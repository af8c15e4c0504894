PYTHON ?= python3
VENV := .venv
BIN := $(VENV)/bin
PINS := pyproject.toml constraints.txt

.PHONY: run test test-slow test-installs test-networks test-llama lint format

run: $(VENV)/installed  ## Train the demo model and serve it
	$(BIN)/truthserum demo

# The tests keep every core busy, so a training's own workers would only add their start.
test: $(VENV)/installed-dev  ## The quick tests
	LOKY_MAX_CPU_COUNT=1 OMP_NUM_THREADS=1 $(BIN)/pytest -n auto --maxprocesses 4 --dist loadfile

test-slow: $(VENV)/installed-dev  ## Crashes, rollouts, a browser, a cluster and the longer trainings
	$(BIN)/pytest -m slow -n 2 --dist loadfile

test-installs: $(VENV)/installed-dev  ## The wheel, with its newest and its lowest libraries
	$(BIN)/pytest -m installs tests/test_install.py

test-networks: .venv-networks/installed  ## Short real trainings of the image and text networks
	.venv-networks/bin/pytest -m networks tests/networks

test-llama: .venv-llama/installed  ## From items to served decisions, with a real llama.cpp server
	PATH="$$PATH:$(CURDIR)/.venv-llama/llama.cpp/bin" .venv-llama/bin/pytest -m llama tests/llama

lint: $(VENV)/installed-dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/installed-dev
	$(BIN)/ruff check --fix
	$(BIN)/ruff format

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: $(PINS) | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable .
	touch $@

$(VENV)/installed-dev: $(PINS) | $(BIN)/pip
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@ $(VENV)/installed

# PyTorch has an environment of its own, so that the other tests show that nothing else needs it.
.venv-networks/installed: $(PINS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable '.[networks]' psutil pytest
	touch $@

# llama.cpp comes from conda-forge, unless llama-server is on the path already.
.venv-llama/installed: $(PINS)
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/pip install --quiet --constraint constraints.txt --editable . gguf huggingface-hub psutil pytest
	command -v llama-server || micromamba create --yes --quiet --prefix $(CURDIR)/$(@D)/llama.cpp \
		--channel conda-forge 'llama.cpp=*=cpu*'
	touch $@
