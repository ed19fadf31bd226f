# Paths are relative, or quoted in recipes, so that the checkout's path may hold spaces.

# pipefail: a file list that could not be made must not pass for an empty one.
SHELL := bash
.SHELLFLAGS := -o pipefail -c

# Set-up runs outside the environment; everything else runs with it first on PATH.
IN_ENV := PATH="$$PWD/.env/bin:$$PATH"
PYTHON := $(IN_ENV) python
ON_ALL_CORES := xargs -0 -r -P "$$(nproc)"
CXX_FILES := git ls-files -z '*.cpp' '*.h'
PYTHON_FILES := git ls-files -z '*.py'

# For `make bench`: which workloads to run (all by default), and an inflated zoo.
WORKLOADS ?=
ZOO ?=
# For `make wheel`: the Python that the wheel is for.
WHEEL_PYTHON ?= python3

# For `make fuzz`: which targets to run, and for how long each.
FUZZ ?= model script catalog
FUZZ_SECONDS ?= 1200

.PHONY: build all env configure test demo wheel test-install bench lint lint-cxx lint-python format
.PHONY: test-asan test-tsan fuzz
.NOTPARALLEL:

build: configure
	$(IN_ENV) cmake --build build --target onnxql

all: configure
	$(IN_ENV) cmake --build build

env:
	@python3 scripts/setup_env.py

configure: env build/build.ninja

# Ninja runs CMake again by itself when a CMakeLists.txt changes.
build/build.ninja: .env/environment.yml Makefile
	$(IN_ENV) cmake -S . -B build -G Ninja -DCMAKE_BUILD_TYPE=Release \
	  -DCMAKE_PREFIX_PATH="$$PWD/.env" -DCMAKE_CXX_COMPILER="$$PWD/.env/bin/g++" \
	  -DCMAKE_EXPORT_COMPILE_COMMANDS=ON
	@touch $@

.env/environment.yml: env ;

# --no-deps: pip must not replace the environment's own onnx, protobuf or numpy.
.env/test-requirements.txt: tests/requirements.txt .env/environment.yml
	$(PYTHON) -m pip install --quiet --no-deps --root-user-action=ignore -r $<
	@cp $< $@

test: all .env/test-requirements.txt
	build/onnxql_tests --gtest_brief=1
	ONNXQL="$$PWD/build/onnxql" $(PYTHON) -m pytest tests
	$(PYTHON) tests/conformance.py build/onnxql

# The libraries of the environment are not instrumented, so their headers must not notice a sanitizer.
SANITIZED := -O1 -gline-tables-only -fno-omit-frame-pointer -DNDEBUG -DNDEBUG_SANITIZER -D_GLIBCXX_ASSERTIONS
SANITIZED_asan := -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all
SANITIZED_tsan := -fsanitize=thread
export ASAN_OPTIONS ?= detect_container_overflow=0
export LSAN_OPTIONS ?= print_suppressions=0 suppressions='$(CURDIR)/tests/library_leaks.supp'
export TSAN_OPTIONS ?= halt_on_error=1 ignore_noninstrumented_modules=1

build-%/build.ninja: .env/environment.yml
	$(IN_ENV) cmake -S . -B $(@D) -G Ninja -DCMAKE_PREFIX_PATH="$$PWD/.env" \
	  -DCMAKE_CXX_COMPILER="$$PWD/.env/bin/clang++-22" -DCMAKE_CXX_FLAGS="$(SANITIZED) $(SANITIZED_$*)"
	@touch $@

test-asan test-tsan: test-%: build-%/build.ninja .env/test-requirements.txt
	$(IN_ENV) cmake --build build-$* --target onnxql onnxql_tests onnxql_faults
	build-$*/onnxql_tests --gtest_brief=1
	ONNXQL="$$PWD/build-$*/onnxql" $(PYTHON) -m pytest tests -m 'not unsanitized' \
	  --ignore-glob 'tests/test_python*' --ignore tests/test_clusters.py

# An input that breaks a target lands in tests/fuzz/findings, from where `make test` replays it.
fuzz: build-asan/build.ninja
	$(IN_ENV) cmake --build build-asan --target onnxql_fuzz
	for target in $(FUZZ); do mkdir -p build-asan/corpus/$$target && \
	  build-asan/onnxql_fuzz --$$target build-asan/corpus/$$target -max_total_time=$(FUZZ_SECONDS) \
	    -timeout=60 -rss_limit_mb=4096 -artifact_prefix=tests/fuzz/findings/ || exit; done

demo: build
	@$(IN_ENV) bash scripts/demo.sh

# After `make build`, ccache has most of the objects.
wheel: env
	rm -rf dist
	.env/bin/python -m pip --python "$$(command -v $(WHEEL_PYTHON))" wheel --no-deps --wheel-dir dist .

# Tries the wheel in a new virtual environment, and the CMake package in a project of its own.
test-install: all wheel
	WHEEL_PYTHON="$$(command -v $(WHEEL_PYTHON))" .env/bin/python -m pytest tests/installation.py

bench: all
	$(PYTHON) benchmarks/run.py $(if $(ZOO),--zoo "$(ZOO)") $(WORKLOADS)

lint: lint-python lint-cxx

# clang-tidy needs the generated headers, and checks each header through the files that include it.
# The environment's g++ searches .env/include unasked, so the compile commands leave it out.
lint-cxx: all build/standard.pch
	$(CXX_FILES) | $(IN_ENV) $(ON_ALL_CORES) -n 16 clang-format --dry-run -Werror
	git ls-files -z '*.cpp' | $(IN_ENV) $(ON_ALL_CORES) -n 1 clang-tidy -p build --quiet \
	  --warnings-as-errors='*' --extra-arg=-isystem"$$PWD/.env/include" \
	  --extra-arg=-fPIC --extra-arg=-include-pch --extra-arg="$$PWD/build/standard.pch"

# Parsing the standard library once takes a third off clang-tidy's time.
build/standard.pch: .env/environment.yml Makefile
	git grep -h '^#include <[a-z_]*>$$' -- '*.cpp' '*.h' | sort -u > build/standard.h
	$(IN_ENV) clang++-22 --target="$$(.env/bin/g++ -dumpmachine)" --gcc-toolchain="$$PWD/.env" \
	  -std=gnu++23 -O2 -DNDEBUG -fPIC -fvisibility-inlines-hidden -fpch-instantiate-templates \
	  -x c++-header build/standard.h -o $@

lint-python: env
	$(PYTHON_FILES) | $(IN_ENV) xargs -0 ruff check
	$(PYTHON_FILES) | $(IN_ENV) xargs -0 ruff format --check
	$(PYTHON_FILES) ':!tests/' | $(IN_ENV) xargs -0 python -m mypy --strict

format: env
	$(CXX_FILES) | $(IN_ENV) $(ON_ALL_CORES) -n 16 clang-format -i
	$(PYTHON_FILES) | $(IN_ENV) xargs -0 ruff check --select I --fix
	$(PYTHON_FILES) | $(IN_ENV) xargs -0 ruff format
