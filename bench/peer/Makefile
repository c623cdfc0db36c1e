# Puts peer, etcd and kube-apiserver in $(BIN). Needs Linux, Go and micromamba.

ROOT       := $(abspath $(CURDIR)/../..)
BIN        ?= $(ROOT)/bin/peer
KUBERNETES := 1.34.3
SERVER     ?= $(ROOT)/.tools/kubernetes-$(KUBERNETES)

OUT := $(abspath $(BIN))
export GOWORK := off
export CGO_ENABLED := 0

.PHONY: all
all: $(OUT)/peer $(OUT)/etcd $(OUT)/kube-apiserver

# Go leaves a current binary as it is, so make needs the touch to see that too.
$(OUT)/peer: $(wildcard *.go) widgets.yaml go.mod go.sum
	go build -trimpath -buildvcs=false -o "$@" . && touch "$@"

# etcd has a module of its own, so that it is built with the dependencies of its release.
$(OUT)/etcd: etcd/go.mod etcd/go.sum
	go -C etcd build -trimpath -buildvcs=false -o "$@" go.etcd.io/etcd/server/v3 && touch "$@"

$(OUT)/kube-apiserver: $(SERVER)/bin/kube-apiserver
	mkdir -p "$(OUT)" && ln -sf "$(realpath $<)" "$@"

$(SERVER)/bin/kube-apiserver:
	@command -v micromamba >/dev/null || \
	{ echo "kube-apiserver comes from conda-forge, and micromamba is not on PATH; install it, and run this again." >&2; exit 1; }
	micromamba create -y -q -p "$(SERVER)" --override-channels -c conda-forge kubernetes-server=$(KUBERNETES)
