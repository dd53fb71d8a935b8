# Each target sets up what it needs in .venv.
PYTHON ?= python3
BIN := .venv/bin

.PHONY: demo test lint api bench gpu interpreter

demo: .venv/.base
	$(BIN)/kohort cluster example:wine -k 3

test: .venv/.dev
	$(BIN)/pytest -q -n auto --dist loadfile

lint: .venv/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The API reference, from the docstrings.
api: .venv/.dev
	$(BIN)/pdoc --docformat numpy --output-directory build/api kohort

bench: .venv/.bench
	$(BIN)/python -m benchmarks $(RACES)

# On a machine with an NVIDIA card: the GPU's tests, then its races.
gpu: .venv/.gpu-bench
	$(BIN)/python -c "from kohort._gpu.card import find_card; print(find_card('cuda'))"
	$(BIN)/pytest -q tests/_gpu
	$(BIN)/python -m benchmarks gpu "lloyd float32"
	$(BIN)/python -m benchmarks gpu "lloyd float16"
	$(BIN)/python -m benchmarks gpu "fuzzy|mixture|map"

# Lets `make test` run the GPU's kernels in Triton's interpreter. PyTorch's CPU build is enough.
interpreter: | $(BIN)/python
	$(BIN)/python -m pip install -q torch==2.13.0 "triton>=3.6,<3.10"

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e .
	touch $@

.venv/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install -q -e ".[$*]"
	touch $@
