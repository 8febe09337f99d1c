#!/usr/bin/env bash
# gate.sh TARGET builds ci-check alone for a Rust target, into the archive that the action downloads.
# On Linux the binary is static, so that it runs in any container.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."
triple=$1 target=${CARGO_TARGET_DIR:-$PWD/target}

case $triple in
  *-linux-*)
    system=linux
    export RUSTFLAGS='-C target-feature=+crt-static'
    ;;
  *-apple-darwin) system=macos ;;
  *)
    printf 'error: %s is neither Linux nor macOS\nhint: %s x86_64-unknown-linux-musl\n' "$triple" "$0" >&2
    exit 2
    ;;
esac
cargo build --locked --profile shipped --package ci-check --target "$triple"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
cp "$target/$triple/shipped/ci-check" LICENSE-* "$stage"
packaging/notices.sh "$stage/third-party" "$triple" ci-check
archive=$target/dist/ci-check-$system-${triple%%-*}.tar.gz
mkdir -p "$target/dist"
(cd "$stage" && tar -czf "$archive" ci-check LICENSE-* third-party)
echo "$archive"
