PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
YOLO_VENV ?= .venv-yolo
LESSONS := build/lessons

.PHONY: demo test lint docs demo-model bundle test-vm test-install test-arm test-yolo pictures

demo: $(VENV)/.base
	$(BIN)/sorter demo

# Many tests wait on the real clock, so there is one more worker than a small computer has cores.
test: lint
	$(BIN)/pytest -n 3 --dist worksteal $(PYTEST_ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(VENV)/.base
	$(BIN)/python -m sorter.config.reference > docs/config.md

# For a USB stick: installs on a Pi with no network.
bundle: | $(BIN)/python
	PYTHON=$(BIN)/python systemd/make-bundle.sh dist/sorter-bundle

# These three need root and mmdebstrap; the last two also qemu-system-x86 or qemu-user.
test-install:
	tests/vm/from-clone.sh bookworm

test-vm: $(VENV)/.base
	PYTHON=$(BIN)/python tests/vm/boot.sh build/vm $(PYTEST_ARGS)

test-arm: $(VENV)/.dev bundle
	$(BIN)/pytest -v -s tests/vm/on_arm64.py

# A separate environment, because the yolo extra is several gigabytes and pins older libraries.
test-yolo: $(YOLO_VENV)/.yolo
	$(YOLO_VENV)/bin/python -m pytest tests/yolo $(PYTEST_ARGS)

# Needs graphviz, openscad and xvfb.
pictures:
	dot -Tsvg hardware/wiring.dot -o hardware/wiring.svg
	xvfb-run -a openscad --imgsize=900,500 --camera=25,20,8,55,0,205,215 --colorscheme=Tomorrow -o hardware/flap.png hardware/flap.scad

# Taught as a user would: pour each kind through, on two belts, then fit.
demo-model: $(VENV)/.dev
	rm -rf $(LESSONS)
	set -e; seed=100; for scene in worn blue; do for label in good_state bad_state; do \
		seed=$$((seed + 1)); film=$(LESSONS)/$$scene-$$label; \
		$(BIN)/sorter simulate $$film --scene $$scene --only $$label --seed $$seed; \
		$(BIN)/sorter capture --config $$film/sorter.yaml --label $$label --out $(LESSONS)/crops; \
	done; done
	$(BIN)/sorter-train fit $(LESSONS)/crops --arch pajuro --out models/pajuro-demo.tflite

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.base: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

$(VENV)/.dev: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[dev,train]'
	touch $@ $(VENV)/.base

$(YOLO_VENV)/.yolo: pyproject.toml
	$(PYTHON) -m venv $(YOLO_VENV)
	$(YOLO_VENV)/bin/python -m pip install --quiet --editable '.[dev,yolo]'
	touch $@
