PYTHON ?= python3
VENV ?= .venv
PORT ?= 8000
EXTRAS = dev,postgres,cluster

# LightGBM needs libgomp and does not bring it. Where the system has none, scikit-learn's copy is linked here.
OPENMP = $(abspath $(VENV))/openmp
export LD_LIBRARY_PATH := $(OPENMP)$(if $(LD_LIBRARY_PATH),:$(LD_LIBRARY_PATH))

define install
	$(VENV)/bin/python -m pip install --quiet --constraint constraints.txt --editable '$(1)'
	@$(VENV)/bin/python -c 'import ctypes; ctypes.CDLL("libgomp.so.1")' 2> /dev/null || { mkdir -p '$(OPENMP)' && \
	    find '$(abspath $(VENV))' -path '*/scikit_learn.libs/libgomp*' -exec ln -sf {} '$(OPENMP)/libgomp.so.1' \; ; }
	@touch $(VENV)/installed $@
endef

.PHONY: demo test lint bench

demo: $(VENV)/installed
	$(VENV)/bin/zcor serve --demo --port $(PORT)

test: $(VENV)/installed-dev
	$(VENV)/bin/pytest --numprocesses auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder $(ARGS)

lint: $(VENV)/installed-dev
	$(VENV)/bin/ruff check .
	$(VENV)/bin/ruff format --check .
	$(VENV)/bin/mypy
	$(VENV)/bin/lint-imports

bench: $(VENV)/installed-dev
	$(VENV)/bin/python -m benchmarks $(ARGS)

$(VENV)/bin/pip:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "zcor needs Python 3.11 or later")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/installed: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(call install,.)

$(VENV)/installed-dev: pyproject.toml constraints.txt | $(VENV)/bin/pip
	$(call install,.[$(EXTRAS)])
