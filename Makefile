# Everything is installed into .venv. Only Python and Rust need to be there.
PYTHON ?= python3
VENV ?= .venv
FUZZ_SECONDS ?= 600
export PATH := $(abspath $(VENV))/bin:$(PATH)

SOURCES := Cargo.toml Cargo.lock build.rs pyproject.toml $(shell find src python -not -path '*__pycache__*')
PIP := $(VENV)/bin/python -m pip --quiet

.PHONY: demo test test-live test-windows test-browser lint bench fuzz check-wheel
.PRECIOUS: $(VENV)/group-%

demo: $(VENV)/installed
	@printf '\nThe failed requests in a folder of container logs:\n\n'
	$(VENV)/bin/streamfold filter examples/pods --unwrap --where 'http.status >= 500' --columns @path,@line,http.status,error
	@printf "\nA model's stream, folded into its answer:\n\n"
	$(VENV)/bin/streamfold inspect examples/ollama-chat.ndjson

test: $(VENV)/installed $(VENV)/group-test
	cargo test --locked
	$(VENV)/bin/pytest -q -n auto --maxprocesses 4

test-live: $(VENV)/installed $(VENV)/group-live
	tests/live/install
	$(VENV)/bin/pytest -q -m live tests/live

test-windows: $(VENV)/ready
	tests/windows/run tests/io/test_sources.py tests/io/test_http.py tests/api/test_recorder.py tests/files tests/cli

test-browser: $(VENV)/installed $(VENV)/group-browser
	$(VENV)/bin/pytest -q -m browser tests/browser

lint: $(VENV)/installed $(VENV)/group-test $(VENV)/group-lint
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy
	cargo fmt --check
	cargo fmt --check --manifest-path fuzz/Cargo.toml
	cargo clippy --locked --all-targets --all-features -- -D warnings
	cargo clippy --manifest-path fuzz/Cargo.toml -- -D warnings

bench: $(VENV)/installed $(VENV)/group-bench
	$(VENV)/bin/python -m benchmarks $(ARGS)

fuzz: $(VENV)/installed $(VENV)/group-fuzz
	cargo install --quiet --locked --root $(VENV) cargo-fuzz
	fuzz/run $(FUZZ_SECONDS) $(ARGS)

check-wheel: $(VENV)/group-build
	.ci/check-wheel

$(VENV)/ready:
	$(PYTHON) -m venv $(VENV)
	$(PIP) install 'pip>=26.3.1'
	@touch $@

$(VENV)/group-%: pyproject.toml $(VENV)/ready
	$(PIP) install --group $*
	@touch $@

$(VENV)/installed: $(SOURCES) $(VENV)/ready
	@echo "Building streamfold, which takes a minute or two."
	$(PIP) install .
	@touch $@
