#!/usr/bin/env bash
# Prints the path of the mesh hosts' kernel, building it if its recipe changed.
# Debian's ready-made user-mode-linux cannot run iptables, so this one is built from Debian's source.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/../common.sh"
config=$(realpath "$(dirname "$0")/kernel.config")
kernel=$home/mesh/kernel-$(cat "$0" "$config" | digest)
scratch=$home/mesh/kernel-build

# Runs apt on Debian testing, apart from this machine's lists. Older kernels lack `seccomp=on`.
in_testing() {
  "$1" -o Dir::Etc::SourceList="$scratch/sources.list" -o Dir::Etc::SourceParts=/dev/null \
    -o Dir::State::Lists="$scratch/lists" -o Dir::State::status=/dev/null -o Dir::Cache="$scratch" \
    -o APT::Sandbox::User=root -o Acquire::Languages=none "${@:2}"
}

unpack_source() {
  local from
  from=$(mirror)
  echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
    "${from:-http://deb.debian.org/debian} forky main" >sources.list
  in_testing apt-get update
  in_testing apt-get download "$(in_testing apt-cache depends linux-source | awk '/Depends:/ { print $2 }')"
  dpkg-deb --fsys-tarfile linux-source*.deb |
    tar -xO --wildcards './usr/src/linux-source-*.tar.xz' | tar -xJ -C linux --strip-components=1
}

build() {
  rm -rf "$scratch"
  mkdir -p "$scratch"/{lists/partial,linux}
  cd "$scratch"
  unpack_source
  make -C linux ARCH=um KCONFIG_ALLCONFIG="$config" allnoconfig
  # Kconfig drops an option without a word.
  if grep ^CONFIG "$config" | grep -vxFf linux/.config; then
    echo 'Kconfig dropped the options above' && exit 1
  fi
  make -C linux ARCH=um -j"$(nproc)" linux
  strip linux/linux
  mv linux/linux "$kernel"
  rm -r "$scratch"
}

mkdir -p "$home/mesh"
exec 9>"$home/mesh/kernel.lock"
flock 9
if [ ! -e "$kernel" ]; then
  say "building the mesh hosts' kernel; this takes about 15 minutes of one core, once"
  logged "$home/mesh/kernel.log" "the kernel could not be built" build
fi
echo "$kernel"
