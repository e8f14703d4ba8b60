# Personal settings, such as a compiler cache, go in local.mk.
-include local.mk

BIN := .venv/bin
export MPICXX ?= $(notdir $(or $(shell command -v mpicxx.openmpi),mpicxx))
export PATH := $(CURDIR)/$(BIN):$(PATH)
C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cpp' '*.hpp')

.PHONY: demo test test-slow bench fuzz build wheel build-mpich build-sanitized lint format clean

demo: build
	$(BIN)/python examples/demo.py

test:
	.ci/system-packages test
	$(MAKE) build wheel build-mpich build-sanitized lint
	$(BIN)/pytest -n auto

test-slow:
	.ci/system-packages test
	$(MAKE) build build-mpich build-sanitized
	$(BIN)/pytest -m slow

bench:
	.ci/system-packages bench
	$(MAKE) build
	$(BIN)/python tests/bench/run.py $(ONLY)

fuzz: build
	.ci/system-packages fuzz
	$(BIN)/python tests/fuzz/fuzz_deck.py $(SECONDS)
	$(BIN)/python tests/fuzz/fuzz_dumpi.py $(SECONDS)

build: .venv/installed
	.ci/system-packages build
	$(BIN)/pip install -q --disable-pip-version-check --no-build-isolation --no-deps \
		--config-settings build-dir=build/package -e .
	$(BIN)/python -m compileall -q converter darshan-glue motif-extract replay/deck/python

wheel: build
	rm -rf build/wheel
	$(BIN)/pip wheel -q --disable-pip-version-check --no-build-isolation --no-deps \
		--config-settings build-dir=build/package -w build/wheel .

# The library and the replay program alone, for the tests that need another MPI or the sanitizers.
build-mpich:
	MPICXX=mpicxx.mpich cmake -S . -B build/mpich -G Ninja -DCMAKE_CXX_FLAGS=-O1 $(CMAKE_ARGS) > /dev/null
	cmake --build build/mpich

build-sanitized:
	cmake -S . -B build/sanitized -G Ninja -DMOTIFDECK_SANITIZE=ON $(CMAKE_ARGS) > /dev/null
	cmake --build build/sanitized

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
ifneq ($(and $(shell command -v clang-format-14),$(shell command -v clang-tidy-14)),)
	@clang-format-14 --dry-run --Werror $(C_FILES)
	.ci/tidy
else
	@echo "The C and C++ linters are skipped: they need clang-format-14 and clang-tidy-14." && [ -z "$$CI" ]
endif

format: .venv/installed
	$(BIN)/ruff check --fix
	$(BIN)/ruff format
	@clang-format-14 -i $(C_FILES)

clean:
	rm -rf build .venv

.venv/installed: .ci/requirements.txt
	.ci/system-packages build
	python3 -m venv .venv
	$(BIN)/python -m pip install -q --disable-pip-version-check -r $<
	touch $@
