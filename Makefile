# `make demo` and `make test` set up their own virtual environments, .venv and .venv-dev.
PYTHON ?= python3
RUN ?= runs/demo-$(shell date +%Y%m%d-%H%M%S)
RUN := $(RUN)
DEV := .venv-dev/bin
# Packages are installed without bytecode, which is quicker, so Python must keep what it compiles.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test lint docs test-wheel test-oldest test-libraries test-language

demo: .venv/ready
	.venv/bin/python examples/demo.py $(RUN)

test: .venv-dev/ready
	$(DEV)/ricochet compile
	$(DEV)/pytest --numprocesses auto --maxprocesses 8 --dist worksteal

lint: .venv-dev/ready
	$(DEV)/ruff check
	$(DEV)/ruff format --check
	$(DEV)/mypy

docs: .venv-dev/ready
	$(DEV)/zensical build --clean --strict

test-wheel:
	PYTHON=$(PYTHON) bash .ci/check-install wheel

test-oldest:
	PYTHON=$(PYTHON) bash .ci/check-oldest

test-libraries: .venv-libraries/ready
	checks/isolated .venv-libraries/bin/pytest checks

test-language: .venv-language/ready
	.venv-language/bin/python experiments/language_models.py

.venv/ready .venv-language/ready: EXTRAS = agents
.venv-libraries/ready: EXTRAS = agents,cluster,jax
.venv-libraries/ready: OTHERS = 'ray[rllib]' torchrl jumanji dm-tree pytest
.venv-language/ready: OTHERS = trl reasoning-gym
.venv-dev/ready: EXTRAS = dev
.venv/ready .venv-dev/ready .venv-libraries/ready .venv-language/ready: pyproject.toml
	@$(PYTHON) -c 'import sys; sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.12 ..." if sys.version_info < (3, 11) else 0)'
	$(PYTHON) -m venv $(@D)
	bash .ci/install-torch $(@D)
	$(@D)/bin/pip install --no-compile --editable '.[$(EXTRAS)]' $(OTHERS)
	touch $@
