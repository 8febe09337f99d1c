#!/usr/bin/env bash
# Installs whatever the tests, the linters and the benchmarks lack on a Debian machine.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"

[ "$EUID" = 0 ] || fail "the tests need root, to install packages and to cut hosts off" \
  "run this as root; \`make demo\` needs no root"
"$(dirname "$0")/install-lab.sh"
one_install_at_a_time

# time is named by its path, because it is also a keyword of bash.
mapfile -t packages < <(lacking git:git update-ca-certificates:ca-certificates \
  sshd:openssh-server \
  ip:iproute2 nft:nftables curl:curl jq:jq shellcheck:shellcheck rsync:rsync hyperfine:hyperfine pre-commit:pre-commit \
  /usr/bin/time:time age:age zstd:zstd restic:restic rclone:rclone)
[ ${#packages[@]} = 0 ] || apt_install "${packages[@]}"

mapfile -t tools < <(lacking terraform:terraform tofu:opentofu actionlint:actionlint act:act zizmor:zizmor \
  cargo-deny:cargo-deny cargo-nextest:cargo-nextest ruff:ruff)
[ ${#tools[@]} = 0 ] || conda_install "$home/tools" "${tools[@]}"

if ! has promtool; then
  apt-get update -qq
  if in_debian promtool; then
    apt_install promtool
  else
    # Debian 12 has it only in the server's package, which would start a server if installed.
    say "taking promtool from Debian's prometheus package"
    scratch=$(mktemp -d)
    trap 'rm -rf "$scratch"' EXIT
    (cd "$scratch" && apt-get download -qq -o APT::Sandbox::User=root prometheus)
    dpkg-deb --extract "$scratch"/prometheus_*.deb "$scratch"
    install "$scratch/usr/bin/promtool" /usr/local/bin/
  fi
fi

if ! has cloud-init; then
  # Unpacked, because installing it would enable its services.
  apt_install python3-{configobj,jinja2,jsonpatch,jsonschema,netifaces,oauthlib,requests,serial,yaml}
  mkdir -p "$home/cloud-init" "$home/tools/bin"
  package=cloud-init
  if in_debian cloud-init-base; then package=cloud-init-base; fi
  (cd "$home/cloud-init" && apt-get download -qq -o APT::Sandbox::User=root $package && dpkg-deb --extract cloud-init*.deb .)
  printf '#!/bin/sh\nPYTHONPATH=%s/usr/lib/python3/dist-packages exec /usr/bin/python3 %s/usr/bin/cloud-init "$@"\n' \
    "$home/cloud-init" "$home/cloud-init" >"$home/tools/bin/cloud-init"
  chmod +x "$home/tools/bin/cloud-init"
fi
