#!/usr/bin/env bash
# Installs what the build and one lab need, which is all that `make demo` needs.
# With --explain, it first says what that is.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"
one_install_at_a_time

mapfile -t packages < <(lacking cc:build-essential ssh:openssh-client debootstrap:debootstrap)
if ! docker version >/dev/null 2>&1; then
  [ "$EUID" = 0 ] || fail "the lab runs in containers, and \`docker version\` does not work for $(id -un)" \
    "start Docker and join its group (sudo usermod -aG docker $(id -un), then log in again), or run this as root"
  has dockerd || packages+=(docker.io ca-certificates)
fi
tools=()
has terraform || has tofu || tools=(terraform)

if [ "${1-}" = --explain ]; then
  cat >&2 <<END
The demo builds swarmctl, starts five containers with extra privileges on their own network, replaces
one of them, and removes them all. On this machine it needs:
  packages to install   ${packages[*]:-none}
  Rust                  $(if has cargo; then echo installed; else echo 'to install, with rustup'; fi)
  Terraform or OpenTofu $(if [ ${#tools[@]} = 0 ]; then echo installed; else echo 'to install from conda-forge, with micromamba'; fi)
  to download once      Rust crates, three Terraform providers, and Debian's packages for the hosts
It keeps the providers in $home, and the images swarmctl-lab-* in Docker.

END
fi

[ ${#packages[@]} = 0 ] || apt_install "${packages[@]}"
# Debian 13 ships the client apart from the engine.
has docker || apt_install docker-cli

if ! has cargo; then
  { [ "$EUID" = 0 ] && in_debian rustup; } || fail "cargo is missing" "install Rust with rustup, then run this again"
  apt_install rustup
  rustup default stable
fi
[ ${#tools[@]} = 0 ] || conda_install "$home/tools" "${tools[@]}"
