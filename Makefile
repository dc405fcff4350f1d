PYTHON ?= python3
BIN := .venv/bin
# Each is touched once its extra is in the environment.
INSTALLED := .venv/installed-dev
RUNNABLE := .venv/installed-local
PYTEST := $(BIN)/pytest --dist worksteal

# Runs pytest once for each selection of marks. The tests that time calls run one at a time, on a quiet machine.
# Other tests mostly wait, so more of them run at once than there are cores. Exit code 5 means "none selected".
define run_tests
	failed=0; for marks in $(1); do \
	  case "$$marks" in *"not timed"*) at_once=4;; *) at_once=1;; esac; \
	  $(PYTEST) -n $$at_once -m "$$marks" $(ARGS) || [ $$? = 5 ] || failed=1; \
	done; exit $$failed
endef

.PHONY: help run test test-slow test-all lint docs binary bench lock

help: ## List these targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / { printf "  make %-10s %s\n", $$1, $$2 }' Makefile

run: $(RUNNABLE) ## Start the demo: private servers, simulated APIs, a form and the daemon
	@exec $(BIN)/python -m scripts.demo

test: $(INSTALLED) ## Run the quick tests
	$(call run_tests,"not slow and not system and not timed" "not slow and not system and timed")

test-slow: $(INSTALLED) ## Run the slow tests, such as kills and long outages
	$(call run_tests,"slow and not system and not timed" "slow and not system and timed")

test-all: $(INSTALLED) dist/forebay ## Run every test; CONTRIBUTING.md lists the programs that it needs
	$(call run_tests,"not timed and not vm" timed vm)

lint: $(INSTALLED) ## Check style, types and the direction of imports
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

docs: $(INSTALLED) ## Generate the settings reference and the command reference from the code
	$(BIN)/python -m scripts.reference

binary: dist/forebay ## Build dist/forebay, one executable that needs no Python; needs objdump

dist/forebay: $(RUNNABLE) $(wildcard scripts/binary*.py) scripts/forebay.spec $(shell find daemon -type f -not -name '*.pyc')
	$(BIN)/python -m scripts.binary

bench: $(INSTALLED) ## Compare with the peers; needs wrk. ARGS=--help lists the other benchmarks
	@exec $(BIN)/python -m scripts.bench $(ARGS)

lock: ## Pin the newest allowed version of each dependency in constraints.txt
	set -e; scratch=$$(mktemp -d); trap 'rm -rf "$$scratch"' EXIT; \
	$(PYTHON) -m venv "$$scratch"; \
	"$$scratch/bin/pip" install --quiet --disable-pip-version-check '.[dev]'; \
	pins=$$("$$scratch/bin/pip" freeze --exclude forebay); \
	printf '# Written by `make lock`.\n%s\n' "$$pins" > constraints.txt

$(INSTALLED) $(RUNNABLE): .venv/installed-%: pyproject.toml constraints.txt
	@test -x $(BIN)/pip || { \
	  $(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Forebay needs Python 3.11+: set PYTHON")' \
	  && $(PYTHON) -m venv .venv; }
	$(BIN)/pip install --quiet --disable-pip-version-check -c constraints.txt -e '.[$*]'
	@touch $@
