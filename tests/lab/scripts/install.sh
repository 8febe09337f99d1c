#!/usr/bin/env bash
# Installs whatever the build, the linters, the benchmarks and the lab lack on a Debian machine.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"

# lacking COMMAND:PACKAGE... prints the packages whose command is absent.
lacking() {
  for pair; do command -v "${pair%:*}" >/dev/null || echo "${pair#*:}"; done
}

apt_install() {
  say "installing from Debian: $*"
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2
}

in_debian() { apt-cache show "$1" 2>/dev/null | grep '^Version' >/dev/null; }

[ "$(id -u)" = 0 ] || fail "the lab needs root, to run containers with their own dockerd" "run this as root"
mkdir -p "$home"
exec 9>"$home/install.lock"
flock 9

# time is named by its path, because it is also a keyword of bash.
mapfile -t packages < <(lacking cc:build-essential git:git update-ca-certificates:ca-certificates \
  dockerd:docker.io debootstrap:debootstrap ssh:openssh-client sshd:openssh-server \
  ip:iproute2 nft:nftables curl:curl jq:jq shellcheck:shellcheck rsync:rsync hyperfine:hyperfine pre-commit:pre-commit \
  /usr/bin/time:time)
[ ${#packages[@]} = 0 ] || apt_install "${packages[@]}" 9>&-
# Debian 13 ships the client apart from the engine.
command -v docker >/dev/null || apt_install docker-cli

if ! command -v cargo >/dev/null; then
  in_debian rustup || fail "cargo is missing" "install Rust with rustup, then run this again"
  apt_install rustup
  rustup default stable
fi

mapfile -t tools < <(lacking terraform:terraform tofu:opentofu actionlint:actionlint act:act zizmor:zizmor \
  cargo-deny:cargo-deny)
if [ ${#tools[@]} != 0 ]; then
  if ! command -v micromamba >/dev/null && in_debian micromamba; then apt_install micromamba; fi
  conda_install "$home/tools" "${tools[@]}"
fi

if ! command -v promtool >/dev/null; then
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

if ! command -v cloud-init >/dev/null; then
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
