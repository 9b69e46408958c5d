#!/usr/bin/env bash
# Builds a static tarball and a .deb into dist/. It needs Go and tar.
#   [GOARCH=arm64] [DIST=DIR] packaging/release.sh [VERSION]
set -euo pipefail
cd "$(dirname "$0")/.."

VERSION=${1:-$(sed -n 's/^var release = "\(.*\)"$/\1/p' internal/edge/version.go)}
VERSION=${VERSION#v}
ARCH=$(go env GOARCH)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
name=edge-$VERSION-linux-$ARCH
TREE=$work/$name
export VERSION ARCH TREE
dist=${DIST:-dist}
mkdir -p "$dist" "$TREE"

CGO_ENABLED=0 GOOS=linux go build -trimpath -o "$TREE/edge" \
    -ldflags "-s -X github.com/edge/edge/internal/edge.release=$VERSION" ./cmd/edge
# conf/users would be the passwords of whoever has tried the demo here.
tar -c --exclude=conf/users --exclude='*.go' --exclude=lua/resty --exclude=lua/tablepool.lua LICENSE README.md conf docs lua | tar -x -C "$TREE"
chmod -R u=rwX,go=rX "$TREE"
tar -czf "$dist/$name.tar.gz" --owner=0 --group=0 -C "$work" "$name"
echo "created tarball: $dist/$name.tar.gz"

GOOS='' GOARCH='' go run github.com/goreleaser/nfpm/v2/cmd/nfpm@v2.48.0 package -f packaging/nfpm.yaml -p deb -t "$dist"
