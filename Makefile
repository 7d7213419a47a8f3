PYTHON ?= python3
BIN := .venv/bin
INSTALL := $(BIN)/pip install --quiet --constraint constraints.txt --editable

.PHONY: demo test test-slow test-all test-cluster lint bench

demo: .venv/.core
	$(BIN)/nnexp sweep strong data.dev_folds=5

# Tests run side by side, so further threads would only fight for the cores.
test test-slow: export OMP_NUM_THREADS = 1

test: .venv/.dev
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 -m "not full"

test-slow: .venv/.full
	$(BIN)/pytest --numprocesses 2 --dist worksteal -m full

test-all: test test-slow

# Slurm on three hosts, which are namespaces. This needs Debian, root and micromamba.
test-cluster: .venv/.cluster
	bash tests/cluster/install.sh
	unshare --net $(BIN)/pytest --verbose tests/cluster

lint: .venv/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/.bench
	$(BIN)/python -m benchmarks.leaks
	$(BIN)/python -m benchmarks.compact
	$(BIN)/python -m benchmarks.model_speed
	$(BIN)/python -m benchmarks.scaling
	$(BIN)/python -m benchmarks.strong_against_fasttext
	$(BIN)/python -m benchmarks.costs
	$(BIN)/python -m benchmarks.sweep_speed
	$(BIN)/python -m benchmarks.table_speed
	$(BIN)/python -m benchmarks.transformer_speed

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/.core: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) .
	@touch $@

# .venv/.dev installs the extra `dev`, and so on.
.venv/.%: pyproject.toml constraints.txt | $(BIN)/pip
	$(INSTALL) '.[$*]'
	@touch $@
