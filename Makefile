PYTHON ?= python3
VENV := .venv
export PATH := $(CURDIR)/$(VENV)/bin:$(PATH)
LAB := PYTHONPATH=playbooks/collections:tests $(VENV)/bin/python

PYTEST := pytest -q -rfEs -n 2 --dist loadgroup
REFERENCE := PYTHONPATH=playbooks/collections:tools $(VENV)/bin/python -m reference

.PHONY: demo test test-all test-extended lint package-checks pytest conformance awx-check benchmark versions reference sample

demo: $(VENV)/lab
	$(LAB) -m lab.demo

test: $(VENV)/dev
	$(MAKE) lint
	$(PYTEST) -m quick </dev/null

test-all: test
	$(MAKE) package-checks
	$(MAKE) pytest ARGS="-m 'not quick and not extended'"
	$(LAB) -m lab.versions --offline

test-extended: $(VENV)/dev
	$(MAKE) pytest ARGS="-m extended"

lint: $(VENV)/dev
	ruff format --check .
	ruff check .
	mypy
	PYTHONPATH=playbooks/collections lint-imports --cache-dir .cache/imports
	$(LAB) -m lab.other_collections
	ANSIBLE_COLLECTIONS_PATH=playbooks/collections:.cache/collections ansible-lint --offline </dev/null
	$(REFERENCE) --check

package-checks: $(VENV)/dev
	sh tools/check_package.sh </dev/null

pytest: $(VENV)/dev
	sh tools/install_chromium.sh
	$(PYTEST) $(ARGS) </dev/null

conformance: $(VENV)/dev
	$(LAB) -m conformance.builds $(LINE)
	LINE="$(LINE)" pytest -v tests/conformance $(ARGS) </dev/null

awx-check: $(VENV)/dev
	pytest -v tests/real_awx $(ARGS) </dev/null

benchmark: $(VENV)/dev
	sh tools/install_chromium.sh
	$(LAB) -m benchmark $(ARGS)

versions: $(VENV)/dev
	$(LAB) -m lab.versions

reference: $(VENV)/dev
	$(REFERENCE)

sample: $(VENV)/dev
	sh tools/install_chromium.sh
	$(LAB) -m lab.sample

$(VENV)/lab: requirements.txt tests/lab/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r tests/lab/requirements.txt
	touch $@

$(VENV)/dev: $(VENV)/lab requirements-dev.txt
	$(VENV)/bin/pip install --quiet -r requirements-dev.txt
	touch $@
