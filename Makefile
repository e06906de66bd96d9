PYTHON ?= python3
BIN := .venv/bin

.PHONY: setup demo test test-slow test-servers test-container lint bench gpu-check reference lock

setup: .venv/installed

# torch goes in first, so that no other package can draw in a newer one while pip looks for versions.
.venv/installed: pyproject.toml requirements.lock
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or newer is needed: make PYTHON=python3.11")'
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --constraint requirements.lock torch
	$(BIN)/pip install --quiet --constraint requirements.lock --editable '.[dev]'
	touch $@

demo: setup
	$(BIN)/vlbias run model=smolvlm dataset=demo

test: MARKS = not slow
test-slow: MARKS = slow
# Hundreds of tests start a process, and where Python may not cache bytecode each would compile the source again.
test test-slow: setup
	$(BIN)/python -m compileall -q harness models
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m '$(MARKS)'

# Against real vLLM and llama.cpp servers. It needs vLLM's Python, llama.cpp's server, and the converter from its source:
# make test-servers VLLM=vllm-env/bin/python LLAMA_SERVER=llama-server LLAMA_CONVERT=llama.cpp/convert_hf_to_gguf.py
test-servers: setup
	$(BIN)/pytest tests/models/openai/real_servers.py

# The real Apptainer under the real SLURM, in QEMU. tests/container/run.sh says what it needs, and explains STEPS.
test-container: setup
	tests/container/run.sh $(STEPS)

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy harness models
	@if command -v shellcheck >/dev/null; then shellcheck -x slurm/*.sh tests/container/*.sh .ci/*; \
	else echo "shellcheck is not installed: the shell scripts were not checked"; fi

# VLLM is the Python of an environment with a CPU build of vLLM, such as `.ci/install-vllm vllm-env` makes.
# IMAGES is a folder to use in place of drawn images.
bench: setup
	$(BIN)/python scripts/bench.py --every 5
	$(BIN)/python scripts/bench_memory.py
	$(BIN)/python scripts/bench_scorers.py $(if $(IMAGES),--image-folder '$(IMAGES)')
	$(BIN)/python scripts/bench_feeding.py $(if $(IMAGES),--image-folder '$(IMAGES)')
	$(if $(VLLM),$(BIN)/python scripts/bench_vllm.py --python '$(VLLM)' $(if $(IMAGES),--image-folder '$(IMAGES)'),\
	@echo "vLLM was not timed: run make bench VLLM=vllm-env/bin/python")

gpu-check: setup
	$(BIN)/python scripts/gpu_check.py $(if $(IMAGES),--image-folder '$(IMAGES)')

reference: setup
	$(BIN)/python scripts/reference.py

lock:
	$(BIN)/python containers/lock.py > requirements.new && mv requirements.new requirements.lock
