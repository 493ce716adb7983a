GO ?= go
# krew needs a semantic version, so a checkout without a tag is v0.0.0-gCOMMIT.
VERSION ?= $(or $(shell git describe --tags --match 'v[0-9]*.[0-9]*.[0-9]*' --dirty 2>/dev/null),\
	$(addprefix v0.0.0-g,$(shell git describe --always --exclude '*' --dirty 2>/dev/null)),v0.0.0-dev)
VERSION := $(VERSION)
# Such as linux/amd64. Empty means every platform in .krew.yaml.
PLATFORMS ?=

# Go's build cache is keyed by these. With a release's settings everywhere, all targets share one cold build.
export GOFLAGS += -trimpath
export CGO_ENABLED := 0

LINT_VERSION       := v2.15.0
ACTIONLINT_VERSION := v1.7.12
KREW_VERSION       := v0.4.3
VEGETA_VERSION     := v12.13.0
KWOK_VERSION       := v0.8.0
# The version is part of the path, so a new pin installs again.
LINT       := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint
ACTIONLINT := .tools/actionlint-$(ACTIONLINT_VERSION)/actionlint
KREW_DIR   := .tools/krew-$(KREW_VERSION)
KREW       := $(KREW_DIR)/krew $(KREW_DIR)/validate-krew-manifest
VEGETA     := .tools/vegeta-$(VEGETA_VERSION)/vegeta
KWOK       := .tools/kwok-$(KWOK_VERSION)/kwok

BINARY        := bin/kubectl-cpload
WORKFLOWS     := $(wildcard .github/workflows/*.yml examples/github/*.yml)
# These send load in real time. A run whose generator is starved of CPU is invalid, so nothing else runs beside them.
TIMED         := ./bench/runner ./cmd/internal/cli
RACED         := ./core/... ./load/... ./bench/runner/internal/workers/...
# make lint runs go vet on everything. Here it would analyse all of Kubernetes once more for each kind of build.
TEST          := $(GO) test -vet=off
PACK           = $(GO) run ./tools/dist -go '$(GO)' -version '$(VERSION)'

.PHONY: build test race lint docs e2e bench bench-gate fuzz soak dist clean

build:
	$(GO) build -ldflags '-X main.version=$(VERSION)' -o $(BINARY) ./cmd/kubectl-cpload

test:
	$(TEST) $$($(GO) list ./... | grep -vxF "$$($(GO) list $(TIMED))")
	$(TEST) -p 1 $(TIMED)

# The race detector needs a C compiler.
race:
	CGO_ENABLED=1 $(TEST) -race $(RACED)

lint: $(LINT) $(ACTIONLINT)
	@ln -sfn $(LINT:.tools/%=%) .tools/golangci-lint
	$(ACTIONLINT) $(WORKFLOWS)
	$(LINT) run --allow-parallel-runners ./...

# docs/commands.md, which `make test` checks.
docs:
	$(TEST) ./cmd/internal/cli -run Reference -update

# E2E_FLAGS='-run Watch -v' narrows the suite. Its archive stays out of dist/, which may hold a release.
e2e: build $(KREW) $(KWOK)
	$(PACK) -out bin/dist -platforms "$$($(GO) env GOHOSTOS)/$$($(GO) env GOHOSTARCH)"
	CPLOAD_BINARY='$(CURDIR)/$(BINARY)' CPLOAD_DIST='$(CURDIR)/bin/dist' CPLOAD_KREW='$(CURDIR)/$(KREW_DIR)' CPLOAD_KWOK='$(CURDIR)/$(KWOK)' \
		$(TEST) -tags e2e -count=1 -p 1 -timeout 60m ./test/... $(E2E_FLAGS)
	$(TEST) -tags e2e -count=1 -run E2E ./core/internal/etcd $(E2E_FLAGS)

# The speed table, on Linux. It needs an otherwise idle machine. BENCH_FLAGS='-run SpeedOfGets -rounds 5' narrows it.
bench: build $(VEGETA)
	@command -v hey >/dev/null && command -v h2load >/dev/null || \
		{ echo 'make bench needs hey and h2load. On Debian: apt-get install hey nghttp2-client' >&2; exit 1; }
	CPLOAD_BINARY='$(CURDIR)/$(BINARY)' CPLOAD_VEGETA='$(CURDIR)/$(VEGETA)' \
		$(TEST) -tags bench,e2e -count=1 -timeout 60m -v ./test/benchmarks -run Speed $(BENCH_FLAGS)

# How often the regression gate is right. It needs an otherwise idle machine.
COMPARISONS ?= 20
bench-gate: build
	CPLOAD_BINARY='$(CURDIR)/$(BINARY)' $(TEST) -tags bench -count=1 -timeout 120m -v -run Gate ./test/benchmarks -comparisons $(COMPARISONS)

# What a fuzzer finds lands in its package's testdata/fuzz, which make test replays. Only this module
# is instrumented: go test -fuzz would build all of Kubernetes again, and spend its time there.
# Go sometimes reports the end of FUZZTIME as a failure, "context deadline exceeded". A finding takes that message's place.
FUZZTIME ?= 30s
fuzz:
	@set -e; for file in $$(grep -rl --include '*_test.go' '^func Fuzz' .); do \
		$(TEST) -c -gcflags "$$($(GO) list -m)/...=-d=libfuzzer" -o bin/fuzz.test $$(dirname $$file); \
		for name in $$(sed -n 's/^func \(Fuzz[A-Za-z]*\).*/\1/p' $$file); do \
			echo "$$name in $$file"; \
			(cd $$(dirname $$file) && '$(CURDIR)/bin/fuzz.test' -test.run '^$$' -test.fuzz "^$$name\$$" -test.fuzztime $(FUZZTIME) \
				-test.fuzzminimizetime 20x -test.fuzzcachedir '$(CURDIR)/bin/fuzz' $(FUZZ_FLAGS)) 2>&1 | tee bin/fuzz.log; \
			grep -qxE 'PASS|    context deadline exceeded' bin/fuzz.log; \
		done; \
	done

SOAKTIME ?= 10m
soak: build
	CPLOAD_BINARY='$(CURDIR)/$(BINARY)' $(TEST) -tags e2e,soak -count=1 -timeout 0 -v -run Soak ./test/e2e -soak $(SOAKTIME)

dist:
	$(PACK) -out dist -platforms '$(PLATFORMS)'

clean:
	rm -rf bin dist

$(LINT):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

$(ACTIONLINT):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/rhysd/actionlint/cmd/actionlint@$(ACTIONLINT_VERSION)

$(KREW):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install sigs.k8s.io/krew/cmd/$(@F)@$(KREW_VERSION)

$(VEGETA):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/tsenart/vegeta/v12@$(VEGETA_VERSION)

$(KWOK):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install sigs.k8s.io/kwok/cmd/kwok@$(KWOK_VERSION)
