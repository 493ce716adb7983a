# The image for `kubectl cpload run --workers`: see docs/workers.md.
FROM --platform=$BUILDPLATFORM golang:1.26 AS build
# go.mod may ask for a later patch release than the image has.
ENV GOTOOLCHAIN=auto
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG TARGETOS TARGETARCH
ARG VERSION=v0.0.0-dev
RUN CGO_ENABLED=0 GOOS=$TARGETOS GOARCH=$TARGETARCH \
    go build -trimpath -buildvcs=false -ldflags "-s -w -X main.version=$VERSION" -o /out/kubectl-cpload ./cmd/kubectl-cpload

FROM scratch
# For a target whose certificate is from a public authority.
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /out/kubectl-cpload /src/LICENSE /
# A kubelet can check runAsNonRoot only against a number.
USER 65532:65532
ENTRYPOINT ["/kubectl-cpload"]
