PYTHON ?= python3
BIN := .venv/bin
# pip would spend a minute compiling modules that nothing imports, so Python keeps those it does.
export PYTHONDONTWRITEBYTECODE :=

.PHONY: demo test slow quick lint wheel

demo: .venv/installed
	$(BIN)/python examples/demo.py

# The examples' committed baselines belong to one machine, so only an error fails them here.
test: .venv/installed
	$(BIN)/pytest -n 3 --dist worksteal -m "not slow"
	$(BIN)/pytest examples --ignore=examples/test_weights_pass.py \
		--spyre-runs=1 --spyre-max-time=0.3 --spyre-fail-on=error --spyre-traces=none
	$(BIN)/pytest examples/test_weights_pass.py --spyre-compile-only --spyre-fail-on=error
	$(BIN)/pytest examples/test_granite_8b.py --spyre-device=meta --spyre-fail-on=error

slow: .venv/installed
	$(BIN)/pytest -n 2 -m slow

quick: .venv/installed
	$(BIN)/pytest -q -n 2 --dist worksteal tests/stats tests/traces tests/baselines tests/session \
		tests/report tests/gate/work tests/history tests/plugin/test_work.py -k "not bisect"

lint: .venv/installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

wheel: .venv/installed
	$(BIN)/python tests/check_install.py

.venv/installed: pyproject.toml requirements-dev.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --no-compile -r requirements-dev.txt -e .
	touch $@
