PYTHON ?= python3
VENV := .venv
BIN := $(CURDIR)/$(VENV)/bin
# Ninja would look for make's job server, which it cannot join.
unexport MAKEFLAGS
export PATH := $(BIN):$(PATH)

CXX_SOURCES := $(shell find csrc tests bench -name '*.[ch]pp' -o -name '*.h' -o -name '*.cu*')
NATIVE := CMakeLists.txt csrc/cuda/module.cmake $(filter csrc/%,$(CXX_SOURCES))
WERROR ?= OFF
PIP := $(BIN)/python -m pip install --quiet

.PHONY: demo test test-cpp test-python sanitized lint format bench weights clean

demo: $(VENV)/built
	$(BIN)/mpirun -n 2 $(BIN)/hybridcc demo --output build/demo

# pip keeps only one core busy, so the sanitizers' build runs beside it.
test:
	$(MAKE) --jobs 2 --output-sync $(VENV)/tests sanitized
	$(MAKE) test-cpp test-python

test-cpp: $(VENV)/tests sanitized
	$(BIN)/ctest --test-dir build/python --output-on-failure
	$(BIN)/ctest --test-dir build/sanitize --output-on-failure --parallel 2

test-python: $(VENV)/tests
	$(BIN)/python -m pytest --ignore tests/mpi --numprocesses 2 --dist loadfile
	$(BIN)/python -m pytest tests/mpi

sanitized: $(VENV)/tools
	$(BIN)/cmake -S . -B build/sanitize -G Ninja -DHYBRIDCC_TESTS=ON -DHYBRIDCC_WERROR=$(WERROR) \
		-DCMAKE_CXX_FLAGS=-O1 -DHYBRIDCC_SANITIZE=ON
	$(BIN)/cmake --build build/sanitize

lint: $(VENV)/built $(VENV)/extra-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

format: $(VENV)/extra-lint
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

bench: $(VENV)/built $(VENV)/extra-bench
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python -m bench.race

WEIGHTS := python/hybridcc/faces/weights
RANKS ?= 2

weights: $(VENV)/built
	$(if $(HEADS),,$(error name the head model, as in make weights HEADS=ICT-FaceKit))
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m hybridcc.faces.simulation.aligning \
		"$(HEADS)" $(WEIGHTS)/aligner.hcc
	$(BIN)/mpirun -n $(RANKS) $(BIN)/python -m hybridcc.faces.simulation.photo_aligning \
		"$(HEADS)" $(WEIGHTS)/photo_aligner.hcc
	$(BIN)/mpirun -n $(RANKS) $(BIN)/hybridcc faces train --heads "$(HEADS)" -o $(WEIGHTS)/embedder.hcc

clean:
	rm -rf $(VENV) build

EDITABLE = $(PIP) --no-build-isolation -Cbuild-dir=build/python \
	-Ccmake.define.HYBRIDCC_WERROR=$(WERROR) -Ccmake.define.HYBRIDCC_TESTS=ON --editable

$(VENV)/tools:
	$(PYTHON) -m venv $(VENV)
	$(PIP) scikit-build-core pybind11 cmake ninja setuptools wheel
	touch $@

$(VENV)/built: $(VENV)/tools pyproject.toml $(NATIVE)
	$(EDITABLE) '.[mpich]'
	$(BIN)/python -m compileall -q python
	touch $@

$(VENV)/tests: $(VENV)/extra-test $(CXX_SOURCES) $(wildcard tests/*/CMakeLists.txt) $(VENV)/built
	$(BIN)/cmake --build build/python --target tests
	touch $@

$(VENV)/extra-%: pyproject.toml | $(VENV)/built
	$(EDITABLE) '.[$*]'
	touch $@
