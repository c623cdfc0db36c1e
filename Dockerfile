# One image for every service and for the command line. It has no shell and does not run as root.
#
#   docker build -t setpoint:local .    builds from source
#   make image                          packs a binary that is built outside, and pulls nothing

ARG GO_IMAGE=golang:1.26.8
# Terraform plugins that need a C library or other programs need a fuller base.
ARG BASE_IMAGE=scratch

FROM ${BASE_IMAGE} AS base
# This also makes the home folder, whose owner a new volume takes over.
COPY --chown=65532:65532 LICENSE /home/setpoint/
ENV HOME=/home/setpoint PATH=/usr/local/bin:/usr/bin:/bin
WORKDIR /home/setpoint
USER 65532:65532
LABEL org.opencontainers.image.title=Setpoint org.opencontainers.image.licenses=Apache-2.0
ENTRYPOINT ["/usr/local/bin/setpoint"]

# The classic builder runs every stage up to its target. So this one comes before any
# that pulls, and its pattern lets a build from source pass through with no bin/image.
FROM base AS prebuilt
COPY LICENSE bin/imag[e] /

FROM ${GO_IMAGE} AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=devel
RUN CGO_ENABLED=0 go build -trimpath -o /setpoint \
    -ldflags "-s -w -X github.com/setpoint/setpoint/internal/platform/version.stamp=${VERSION}" ./cmd/setpoint

FROM base AS source
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /setpoint /usr/local/bin/
