# Personal settings, such as a compiler cache, go in local.mk.
-include local.mk

BIN := .venv/bin
export MPICXX ?= $(notdir $(or $(shell command -v mpicxx.openmpi),mpicxx))
export PATH := $(CURDIR)/$(BIN):$(PATH)
C_FILES = $(shell git ls-files -co --exclude-standard '*.c' '*.h' '*.cpp' '*.hpp')

# CMake's cache remembers what it did not find, and would hide a package that was installed since. Objects are kept.
FORGET = rm -f $(1)/CMakeCache.txt

.PHONY: demo test pytest test-slow bench fuzz build wheel build-mpich build-sanitized lint lint-quick lint-tidy \
	format clean

demo: build
	$(BIN)/python examples/demo.py

# Steps run side by side, so that one that uses a single core, or waits, leaves none idle.
test:
	.ci/system-packages test
	$(MAKE) -j3 build-sanitized wheel build-mpich lint-quick
	$(MAKE) -j2 --keep-going pytest lint-tidy

# A file's tests stay on one worker, as they share launches.
pytest:
	MAKEFLAGS= $(BIN)/pytest -n auto --dist loadfile

test-slow:
	.ci/system-packages slow
	$(MAKE) -j2 build-sanitized build-mpich wheel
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
	$(call FORGET,build/package)
	$(BIN)/pip install -q --disable-pip-version-check --no-build-isolation --no-deps \
		--config-settings build-dir=build/package -e .
	$(BIN)/python -m compileall -q converter darshan-glue motif-extract replay/deck/python

wheel: build
	rm -rf build/wheel
	$(BIN)/pip wheel -q --disable-pip-version-check --no-build-isolation --no-deps \
		--config-settings build-dir=build/package -w build/wheel .

# The library and the replay program alone, for the tests that need another MPI or the sanitizers.
# The deck library uses no MPI, so MPICH's build borrows it.
build-mpich: build
	$(call FORGET,build/mpich)
	MPICXX=mpicxx.mpich cmake -S . -B build/mpich -G Ninja $(CMAKE_ARGS) \
		-DMOTIFDECK_DECK_LIBRARY=$(CURDIR)/build/package/replay/deck/libdeck.a > /dev/null
	cmake --build build/mpich

build-sanitized:
	$(call FORGET,build/sanitized)
	cmake -S . -B build/sanitized -G Ninja -DMOTIFDECK_SANITIZE=ON $(CMAKE_ARGS) > /dev/null
	cmake --build build/sanitized

HAS_C_LINTERS = $(and $(shell command -v clang-format-14),$(shell command -v clang-tidy-14))
NO_C_LINTERS = echo "The C and C++ linters are skipped: they need clang-format-14 and clang-tidy-14." && [ -z "$$CI" ]

lint: lint-quick lint-tidy

lint-quick: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	@$(if $(HAS_C_LINTERS),clang-format-14 --dry-run --Werror $(C_FILES),$(NO_C_LINTERS))

lint-tidy: .venv/installed
	@$(if $(HAS_C_LINTERS),nice .ci/tidy,$(NO_C_LINTERS))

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
