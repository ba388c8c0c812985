PYTHON ?= python$(shell cat .python-version)
VENV ?= .venv
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
RFIBENCH := $(BIN)/rfibench

.PHONY: run light test lint bench tables monitor board-results paper-results gpu-results

# Install, build the official dataset, train the compact hybrid, and print its scores.
run: $(VENV)/.installed
	$(RFIBENCH) build-dataset --snr -10:20
	$(RFIBENCH) run --model hybrid

# An install without torch, in .venv-light, which classifies, builds datasets, scores and submits.
light:
	$(PYTHON) -m venv $(VENV)-light
	$(VENV)-light/bin/python -m pip install --quiet --disable-pip-version-check --requirement requirements-light.txt
	$(VENV)-light/bin/python -m pip install --quiet --disable-pip-version-check --no-deps .

test: $(VENV)/.developing
	$(BIN)/pytest --numprocesses 2 --dist loadfile

lint: $(VENV)/.developing
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# The tables of docs/performance.md.
bench: $(VENV)/.developing $(VENV)-peers/.installed
	PEERS_PYTHON=$(abspath $(VENV)-peers/bin/python) $(BIN)/pytest benchmarks --benchmark-columns=median,min,rounds

# The leaderboard tables in the two READMEs.
tables: $(VENV)/.installed
	$(RFIBENCH) leaderboard show --board leaderboard --top 3 --update README.md
	$(RFIBENCH) leaderboard show --board leaderboard --update leaderboard/README.md

# The weights that classify uses.
monitor: $(VENV)/.developing
	$(RFIBENCH) run --model monitor --recipe shipped --data gnss-mix --out runs/monitor-shipped
	cp runs/monitor-shipped/weights.safetensors baselines/monitor.safetensors
	rm -f baselines/monitor.onnx
	$(RFIBENCH) export monitor --out baselines/monitor.onnx

# Our own entries on the board. Stop any of these at any time: repeating it resumes.
board-results: $(VENV)/.installed
	$(RFIBENCH) build-dataset --suite gnss-real
	for group in augmented gnss latency; do $(BIN)/python benchmarks/board_results.py $$group || exit; done

paper-results: $(VENV)/.installed
	for group in paper latency; do $(BIN)/python benchmarks/board_results.py $$group || exit; done

gpu-results:
	for group in gpu-kernels gpu gpu-latency; do \
		PYTHONPATH=.:$$PYTHONPATH python3 benchmarks/board_results.py $$group || exit; done

$(VENV)/.installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(VENV)
	@echo "Installing rfibench. The first time, this downloads torch, which is several GB."
	$(PIP) --constraint constraints.txt --editable .
	touch $@

# mamba-ssm goes in without its CUDA kernel: the tests use only its reference scan.
$(VENV)/.developing: $(VENV)/.installed
	$(PIP) --constraint constraints.txt --editable ".[dev]"
	if [ "$$(uname)" = Linux ]; then \
		MAMBA_SKIP_CUDA_BUILD=TRUE MAMBA_FORCE_BUILD=TRUE $(PIP) --no-deps --no-build-isolation mamba-ssm; fi
	touch $@

$(VENV)-peers/.installed: benchmarks/peers.txt constraints.txt
	$(PYTHON) -m venv $(VENV)-peers
	$(VENV)-peers/bin/python -m pip install --quiet --constraint constraints.txt --requirement benchmarks/peers.txt
	touch $@
