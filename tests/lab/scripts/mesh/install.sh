#!/usr/bin/env bash
# Installs what the mesh lab needs beyond the other labs, and builds its kernel.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/../common.sh"

[ "$(uname -m)" = x86_64 ] || fail "User-mode Linux does not run on $(uname -m)" "use an x86-64 machine"
{ [ "$EUID" = 0 ] && [ -c /dev/net/tun ]; } ||
  fail "the mesh lab makes tap devices" "run this as root, on a machine that has /dev/net/tun"

one_install_at_a_time
mapfile -t packages < <(lacking gcc:build-essential flex:flex bison:bison bc:bc xz:xz-utils \
  mke2fs:e2fsprogs ip:iproute2 haproxy:haproxy socat:socat /usr/bin/python3:python3)
[ ${#packages[@]} = 0 ] || apt_install "${packages[@]}"
exec 9>&-

"$(dirname "$0")/kernel.sh" >/dev/null
