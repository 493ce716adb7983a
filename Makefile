GO      ?= go
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo dev)

LINT_VERSION := v2.15.0
# The version is part of the path, so a new pin installs again.
LINT := .tools/golangci-lint-$(LINT_VERSION)/golangci-lint

RACE_PACKAGES := ./core/internal/cache/... ./core/internal/store/... ./load/...

.PHONY: build test lint e2e clean

build:
	$(GO) build -ldflags '-X main.version=$(VERSION)' -o bin/kubectl-cpload ./cmd/kubectl-cpload

test:
	$(GO) test ./...
	@if [ "$$($(GO) env CGO_ENABLED)" = 1 ] && command -v $$($(GO) env CC | cut -d' ' -f1) >/dev/null; then \
		echo '$(GO) test -race $(RACE_PACKAGES)'; \
		$(GO) test -race $(RACE_PACKAGES); \
	else \
		echo 'The race detector did not run: it needs cgo and a C compiler.'; \
	fi

lint: $(LINT)
	@ln -sfn $(LINT:.tools/%=%) .tools/golangci-lint
	$(LINT) run --allow-parallel-runners ./...

$(LINT):
	GOBIN='$(CURDIR)/$(@D)' $(GO) install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINT_VERSION)

# E2E_FLAGS='-run Watch -v' narrows the suite.
e2e: build
	CPLOAD_BINARY='$(CURDIR)/bin/kubectl-cpload' $(GO) test -tags e2e -count=1 -p 1 -timeout 30m ./test/... $(E2E_FLAGS)

clean:
	rm -rf bin dist
