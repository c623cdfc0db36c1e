# Needs Go and make. Tools are pinned here and installed into .tools/ on first use.

BUF           := github.com/bufbuild/buf/cmd/buf@v1.66.0
GEN_GO        := google.golang.org/protobuf/cmd/protoc-gen-go@v1.36.12
GEN_VT        := github.com/planetscale/vtprotobuf/cmd/protoc-gen-go-vtproto@v0.6.1-0.20240319094008-0393e58bdf10
GEN_GRPC      := google.golang.org/grpc/cmd/protoc-gen-go-grpc@v1.6.2
GOLANGCI_LINT := github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GOVULNCHECK   := golang.org/x/vuln/cmd/govulncheck@v1.10.0
GRPCURL       := github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3

TOOLS := $(CURDIR)/.tools/bin
export PATH := $(TOOLS):$(PATH)

# The linter caches findings by content, with the absolute paths of their files. From a cache
# that another checkout filled, it would report that one's generated code once the files are gone.
export GOLANGCI_LINT_CACHE := $(CURDIR)/.tools/lint-cache$(CURDIR)

# ./... stops at a module's edge, so each module of go.work is named.
MODULES  := . ./examples/provider
PACKAGES := $(addsuffix /...,$(MODULES))

.PHONY: build run test test-postgres18 test-examples test-redis test-properties test-model fuzz chaos chaos-crashes chaos-bugs chaos-recovery
.PHONY: lint lint-go lint-peer lint-proto lint-generated lint-modules generate bench clean

build:
	go build -o bin/setpoint ./cmd/setpoint

run: build
	bin/setpoint dev --data-dir .setpoint -f examples/quickstart $(ARGS)

VERSION   ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
PLATFORMS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST      ?= dist
IMAGE     ?= setpoint:local
STATIC     = CGO_ENABLED=0 go build -trimpath -ldflags '-s -w -X github.com/setpoint/setpoint/internal/platform/version.stamp=$(VERSION)'

.PHONY: dist image image-binary test-dist vulncheck

# One archive a platform, and their checksums.
dist:
	@set -e; stage=$$(mktemp -d); trap 'rm -rf "$$stage"' EXIT; umask 022; \
	mkdir -p "$(DIST)"; rm -f "$(DIST)"/setpoint_*.tar.gz "$(DIST)/SHA256SUMS"; \
	for platform in $(PLATFORMS); do \
		os=$${platform%/*}; arch=$${platform#*/}; name=setpoint_$(VERSION)_$${os}_$$arch; echo "$(DIST)/$$name.tar.gz"; \
		GOOS=$$os GOARCH=$$arch $(STATIC) -o "$$stage/$$name/setpoint" ./cmd/setpoint; \
		cp -R LICENSE README.md CHANGELOG.md CONTRIBUTING.md docs examples "$$stage/$$name"; chmod -R a+rX "$$stage/$$name"; \
		COPYFILE_DISABLE=1 tar -C "$$stage" --owner=0 --group=0 --numeric-owner -czf "$(DIST)/$$name.tar.gz" "$$name"; \
	done; \
	cd "$(DIST)"; $$(command -v sha256sum || echo shasum -a 256) setpoint_*.tar.gz >SHA256SUMS

# This packs a binary that is built here, and pulls nothing. `docker build .` needs no Go instead.
image: image-binary
	docker build --target prebuilt --tag "$(IMAGE)" .

# The image is empty, so it takes this machine's certificate authorities.
CA_BUNDLE ?= $(firstword $(wildcard /etc/ssl/certs/ca-certificates.crt /etc/pki/tls/certs/ca-bundle.crt /etc/ssl/cert.pem))
image-binary:
	@[ -n "$(CA_BUNDLE)" ] || { echo "Set CA_BUNDLE to a PEM file of the authorities to trust, and run this again." >&2; exit 1; }
	mkdir -p bin/image/usr/local/bin bin/image/etc/ssl/certs
	GOOS=linux $(STATIC) -o bin/image/usr/local/bin/setpoint ./cmd/setpoint
	cat "$(CA_BUNDLE)" >bin/image/etc/ssl/certs/ca-certificates.crt
	chmod -R a+rX bin/image

# This builds the archive for this machine in a folder of its own, and runs it as a newcomer would.
test-dist:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags dist -run '^TestTheArchive' $(ARGS) ./test/dev

# Tests download nothing, so Postgres is found or fetched first. JOBS packages run at a time. They spend
# much of their time waiting for servers, so it pays to have more of them than a small machine has cores.
# The slowest go first, so that none is left to run alone at the end. `make lint` runs vet, and a binary
# with the race detector would otherwise sleep for a second before it exits.
#
# The packages in test/ drive the binary from outside. There the race detector is for the services that
# they start, as RACE says, and not for the tests themselves, which would spend it on their embedded NATS.
JOBS ?= 4
RACE ?= some
GO_TEST = go test -count=1 -vet=off -p $(JOBS) -timeout 25m
# The test of `go install` builds with -trimpath. With the same flags, all the tests' builds share one cache.
# Debugging information is much of the time that compiling and linking take.
test: export GOFLAGS += -trimpath -gcflags=all=-dwarf=false -ldflags=-w
# The compiler, the linker and the tests trade memory for fewer garbage collections.
test: export GOGC ?= 400
test: tool-grpcurl
	go run ./internal/devstack/localpg/cmd/findpg
	@race=-race; export RACE=$(RACE); \
	if [ "$$(go env CGO_ENABLED)" != 1 ] || ! command -v $$(go env CC | cut -d' ' -f1) >/dev/null; then \
		echo "The race detector needs cgo and a C compiler; testing without it." >&2; \
		race=; export CGO_ENABLED=0 RACE=none; \
	fi; \
	export GORACE="atexit_sleep_ms=0 $$GORACE"; \
	inside=$$(go list ./services/providers/... ./services/... ./libs/... $(PACKAGES)) || exit; \
	$(GO_TEST) $$race $(ARGS) $$(echo "$$inside" | grep -v /setpoint/test/); failed=$$?; \
	$(GO_TEST) $(ARGS) ./test/dev ./test/e2e/... ./test/... && exit $$failed

# Every test that needs no Postgres, NATS or built binary. The helpers that start those skip under -short.
.PHONY: test-quick
test-quick:
	go test -short -vet=off -p $(JOBS) $(ARGS) ./libs/... $(PACKAGES)

# The example provider in Python needs the packages that docs/guides/providers.md lists.
test-examples:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags examples -run 'Python|Curl' ./test/providers

# The example RedisCluster needs redis-server and redis-cli on PATH.
test-redis:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags redis -run '^TestRedisCluster$$' $(ARGS) ./test/e2e/composites

# The store behind a pooler, which needs pgbouncer on PATH.
.PHONY: test-pooler
test-pooler:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags pgbouncer -run '^TestPooler' $(ARGS) ./test/e2e/recovery

# Postgres on a full tmpfs and under faketime. The mounts are in a private namespace, which needs root.
.PHONY: test-outages
test-outages:
	go run ./internal/devstack/localpg/cmd/findpg
	SETPOINT_OUTER_MOUNTS=$$(readlink /proc/self/ns/mnt) unshare --mount go test -count=1 -tags outages -run '^TestOutage' $(ARGS) ./test/e2e/recovery

# docs/reference/testing.md says what these two need.
.PHONY: test-monitoring test-jaeger
test-monitoring:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags monitoring -run '^TestMonitoring' $(ARGS) ./test/e2e/operations

test-jaeger:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags jaeger -run '^TestJaeger' $(ARGS) ./test/e2e/operations

# The console in a browser, which needs chromium on PATH.
.PHONY: test-console
test-console:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags browser -run '^TestBrowser' $(ARGS) ./services/console

# Single sign-on with real issuers. The first needs chromium, and a Gitea for tests at GITEA_URL whose admin has the
# token GITEA_TOKEN. The second needs only a Kubernetes API server.
.PHONY: test-gitea test-serviceaccount
test-gitea:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags browser,gitea -run '^TestGitea' $(ARGS) ./services/console

test-serviceaccount:
	@[ -n "$$KUBECONFIG" ] || { echo "Set KUBECONFIG to a file whose current context is a cluster for tests, and run this again." >&2; exit 1; }
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags cluster -run '^TestServiceAccount' $(ARGS) ./test/cli

# Pods with images. The test brings its own image, and needs DOCKER_HOST to name an engine on this Linux machine.
.PHONY: test-docker
test-docker:
	@[ -n "$$DOCKER_HOST" ] || { echo "Set DOCKER_HOST, such as to unix:///var/run/docker.sock, and run this again." >&2; exit 1; }
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags docker -run '^TestDocker' $(ARGS) ./test/e2e/workloads

# docs/reference/testing.md says what these two need. Each works in a project or a namespace of its own, and removes it.
.PHONY: test-compose test-k8s
test-compose: build image-binary
	go test -count=1 -timeout 30m -tags compose $(ARGS) ./test/deploy

test-k8s:
	@[ -n "$$KUBECONFIG" ] || { echo "Set KUBECONFIG to a file whose current context is a cluster for tests, and run this again." >&2; exit 1; }
	$(MAKE) build image-binary
	go test -count=1 -timeout 30m -tags k8s $(ARGS) ./test/deploy

# The kubernetes provider and its guide. They need only an API server, and work in namespaces of their own.
.PHONY: test-cluster
test-cluster:
	@[ -n "$$KUBECONFIG" ] || { echo "Set KUBECONFIG to a file whose current context is a cluster for tests, and run this again." >&2; exit 1; }
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags cluster -run '^TestCluster' $(ARGS) ./test/e2e/kubernetes ./test/dev

# Real Terraform plugins and OpenTofu. They come from conda-forge, unless the folder has them already.
PLUGIN_TOOLS ?= $(or $(TESTBED_TOOLS),$(CURDIR)/.tools)
define conda
@[ -d "$(PLUGIN_TOOLS)/$1/plugins" ] || micromamba create -y -q -p "$(PLUGIN_TOOLS)/$1" --override-channels -c conda-forge $2
endef

.PHONY: test-terraform test-aws test-crossplane tool-plugins tool-vault tool-aws
tool-plugins:
	$(call conda,terraform,opentofu=1.11.5 $(addprefix terraform-provider-,local=2.9.0 random=3.9.0 tls=4.3.0 postgresql=1.26.0 helm=3.1.2))

tool-vault:
	$(call conda,vault-plugin,vault=2.0.1 terraform-provider-vault=5.9.0)

tool-aws:
	$(call conda,aws,terraform-provider-aws=5.100.0)
	$(call conda,aws6,terraform-provider-aws=6.46.0)

test-terraform: tool-plugins tool-vault
	go run ./internal/devstack/localpg/cmd/findpg
	PLUGIN_TOOLS="$(PLUGIN_TOOLS)" go test -count=1 -tags terraform -run '^TestRealPlugin' $(ARGS) ./test/e2e/terraform ./test/dev

# docs/reference/testing.md says what this needs.
test-aws: tool-plugins tool-aws
	@[ -n "$$AWS_ENDPOINT_URL" ] || { echo "Start moto, set AWS_ENDPOINT_URL to its address, and run this again." >&2; exit 1; }
	go run ./internal/devstack/localpg/cmd/findpg
	PLUGIN_TOOLS="$(PLUGIN_TOOLS)" go test -count=1 -p 1 -timeout 45m -tags terraform,aws -run '^TestAWS' $(ARGS) \
		./test/e2e/terraform ./test/dev ./services/providers/terraform/internal/catalog

# The examples of Crossplane's AWS provider, which this project does not have. It needs the same as test-aws too.
test-crossplane: tool-aws
	@[ -n "$$AWS_ENDPOINT_URL" ] || { echo "Start moto, set AWS_ENDPOINT_URL to its address, and run this again." >&2; exit 1; }
	go run ./internal/devstack/localpg/cmd/findpg
	PLUGIN_TOOLS="$(PLUGIN_TOOLS)" go test -count=1 -timeout 30m -tags terraform,aws -run '^TestCrossplane' $(ARGS) ./test/e2e/terraform

# `make test` runs the property tests with one seed. Here it is random, unless SEED names it.
CHECKS ?= 20000
test-properties:
	RAPID_SEED=$(or $(SEED),0) RAPID_CHECKS=$(CHECKS) go test -count=1 -run '^TestProperty' $(ARGS) \
		$$(grep -rl --include='*_test.go' '^func TestProperty' . | xargs -n1 dirname | sort -u)

# `make test` runs the model test's first seeds. SEED alone repeats one seed; with SEEDS it is the first.
test-model:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -v -count=1 -timeout 0 ./test/model -seed $(or $(SEED),1) -seeds $(or $(SEEDS),$(if $(SEED),1,200)) $(ARGS)

# Go fuzzes one target at a time. An input that fails is kept in its package's testdata/.
FUZZTIME ?= 5s
FUZZ     ?= .
fuzz:
	go run ./internal/devstack/localpg/cmd/findpg
	@failed=; \
	for found in $$(grep -ro --include='*_test.go' '^func Fuzz[A-Za-z0-9_]*' . | sed 's/:func /:/' | grep -E '$(FUZZ)' | sort); do \
		package=$$(dirname $${found%:*}); target=$${found##*:}; echo "$$package $$target"; \
		go test $$package -run '^$$' -fuzz "^$$target\$$" -fuzztime $(FUZZTIME) -fuzzminimizetime 20x $(ARGS) || failed="$$failed $$target"; \
	done; \
	[ -z "$$failed" ] || { echo "Failed:$$failed" >&2; exit 1; }

# `make test` uses the machine's Postgres. The postgres provider supports up to 18.
POSTGRES18 := $(CURDIR)/.tools/postgres18
test-postgres18:
	@if ! "$(POSTGRES18)/bin/postgres" --version 2>/dev/null | grep -q ' 18\.'; then \
		command -v micromamba >/dev/null || \
		{ echo "Postgres 18 comes from conda-forge, and micromamba is not on PATH; install it, and run this again." >&2; exit 1; }; \
		micromamba create -y -q -p "$(POSTGRES18)" --override-channels -c conda-forge postgresql=18; \
	fi
	SETPOINT_POSTGRES_BIN="$(POSTGRES18)/bin" go test -count=1 $(ARGS) ./services/providers/postgres/...
	POSTGRES18_BIN="$(POSTGRES18)/bin" go test -count=1 -tags postgres18 -run '^TestPgUpgrade' $(ARGS) ./test/e2e/postgres

# Extensions as hosts install them. This needs pgextwlist in the machine's Postgres, such as Debian's postgresql-15-pgextwlist.
.PHONY: test-pgextwlist
test-pgextwlist:
	go run ./internal/devstack/localpg/cmd/findpg
	go test -count=1 -tags pgextwlist -run '^TestPgextwlist' $(ARGS) ./services/providers/postgres

# docs/reference/testing.md says what these check. SEED alone repeats one seed; with SEEDS it is the first.
chaos:
	go run ./test/chaos -seed $(or $(SEED),1) -seeds $(or $(SEEDS),$(if $(SEED),1,12)) $(ARGS)

chaos-crashes chaos-bugs chaos-recovery:
	go run ./test/chaos $(ARGS) $(@:chaos-%=%)

lint: lint-go lint-peer lint-proto lint-generated lint-modules

lint-go: tool-golangci-lint
	"$(TOOLS)/golangci-lint" run --build-tags browser,gitea,monitoring,jaeger,examples,redis,docker,terraform,aws,dist,compose,k8s,cluster,outages,postgres18,pgextwlist,pgbouncer $(PACKAGES)
	"$(TOOLS)/golangci-lint" run --build-tags failpoints ./internal/platform/failpoint

# The benchmark's peer is outside the workspace, since it needs all of Kubernetes' libraries. The
# linter compiles and vets it, and those libraries compile twice as fast without optimisation.
lint-peer: tool-golangci-lint
	cd bench/peer && GOWORK=off CGO_ENABLED=0 GOFLAGS="$$GOFLAGS '-gcflags=all=-N -l -dwarf=false'" "$(TOOLS)/golangci-lint" run

lint-proto: tool-buf
	"$(TOOLS)/buf" lint
	"$(TOOLS)/buf" format --diff --exit-code

# Generating elsewhere leaves the tree alone, and also finds a file whose proto is gone.
lint-generated: tool-buf tool-generators
	@fresh=$$(mktemp -d) && trap 'rm -rf "$$fresh"' EXIT && "$(TOOLS)/buf" generate --output "$$fresh" && \
	"$(TOOLS)/buf" generate --template buf.gen.codecs.yaml --output "$$fresh" && \
	sums() { (cd "$$1" && find . -name '.?*' -prune -o -name '*.pb.go' -exec cksum {} + | sort -k 3); } && \
	sums "$$fresh" >"$$fresh/sums" && sums . | diff - "$$fresh/sums" || \
	{ echo "The generated code is not current; run make generate." >&2; exit 1; }

lint-modules:
	@for module in $(MODULES); do \
		go -C $$module mod tidy -diff || { echo "$$module/go.mod is not tidy; run go mod tidy there." >&2; exit 1; }; \
	done

# This asks the Go vulnerability database. ARGS='-db URL' names a copy of it.
vulncheck: tool-govulncheck
	"$(TOOLS)/govulncheck" $(ARGS) $(PACKAGES)

generate: tool-buf tool-generators
	"$(TOOLS)/buf" format --write
	"$(TOOLS)/buf" generate
	"$(TOOLS)/buf" generate --template buf.gen.codecs.yaml
	go run ./internal/devstack/localpg/cmd/findpg
	go test ./test/cli -count=1 -run '^TestTheKindReferenceIsCurrent$$' -update

# docs/reference/performance.md says what each scenario measures. The peer and OpenTofu need micromamba.
SCENARIOS ?= compare
bench: $(if $(filter tofu bridged import,$(SCENARIOS)),tool-plugins)
	CGO_ENABLED=0 go build -o bin/ ./cmd/setpoint
	go build -o bin/nats-server github.com/nats-io/nats-server/v2
	$(if $(filter shapes,$(SCENARIOS)),go build -o bin/terraform-provider-yard_v1.0.0 ./test/testplugin)
	$(if $(filter compare,$(SCENARIOS)),$(MAKE) -C bench/peer BIN="$(CURDIR)/bin/peer")
	go run ./bench -plugins "$(PLUGIN_TOOLS)/terraform" $(ARGS) $(SCENARIOS)

# The data of `make run` is in .setpoint/, and stays.
clean:
	rm -rf bin dist .tools

# install builds a tool unless the one in .tools/ came from the same pin and the same
# Go: a linter cannot read code for a newer Go than it was built with. With PREBUILT=1,
# a tool that is marked as packaged comes from conda-forge, which saves minutes.
define install
@tool=$(notdir $(firstword $(subst @, ,$1))); pin="$1 $$(go env GOVERSION)"; \
if [ ! -x "$(TOOLS)/$$tool" ] || [ "$$(cat .tools/$$tool.pin 2>/dev/null)" != "$$pin" ]; then \
	echo "install $1"; mkdir -p "$(TOOLS)" && rm -f "$(TOOLS)/$$tool" && \
	if [ -n "$(and $2,$(PREBUILT))" ]; then \
		micromamba create -y -q -p "$(CURDIR)/.tools/$$tool" --override-channels -c conda-forge $$tool=$(lastword $(subst @v, ,$1)) && \
		ln -s "../$$tool/bin/$$tool" "$(TOOLS)/$$tool"; \
	else \
		GOBIN="$(TOOLS)" go install $1; \
	fi && echo "$$pin" >.tools/$$tool.pin; \
fi
endef

.PHONY: tool-buf tool-generators tool-golangci-lint tool-govulncheck tool-grpcurl

tool-buf:
	$(call install,$(BUF),packaged)

tool-generators:
	$(call install,$(GEN_GO))
	$(call install,$(GEN_GRPC))
	$(call install,$(GEN_VT))

tool-golangci-lint:
	$(call install,$(GOLANGCI_LINT),packaged)

tool-govulncheck:
	$(call install,$(GOVULNCHECK))

tool-grpcurl:
	$(call install,$(GRPCURL),packaged)
