#!/usr/bin/env bash
# image.sh SUITE prints the name of the lab hosts' image, building it if its recipe changed.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"
suite=$1
files=$(dirname "$0")/../host
recipe=$(dirname "$0")/rootfs.sh

exists() { docker image inspect "$1" >/dev/null 2>&1; }

# Two layers, so that editing a host script does not repeat debootstrap.
base=swarmctl-lab-base:$suite-$(digest <"$recipe")
image=swarmctl-lab-host:$suite-$({ echo "$base" && pack "$files"; } | digest)

# Only the unpacking happens on this machine, and as root only in name. The rest runs in a container.
build_base() {
  root=$home/rootfs-$suite
  rm -rf "$root"
  local as_root=(unshare --map-root-user)
  if [ "$EUID" = 0 ]; then as_root=(); elif has fakeroot; then as_root=(fakeroot); fi
  # An older debootstrap does not know a newer suite, and sid's script serves them all.
  # With container=lxc, it makes no device files.
  container=lxc TAR_OPTIONS=--no-same-owner "${as_root[@]}" \
    debootstrap --foreign --variant=minbase "$suite" "$root" "$(mirror)" sid
  install "$recipe" "$root/debootstrap/rootfs.sh"
  unpacked=$(tar -C "$root" --owner=0 --group=0 -c . | docker import -)
  rm -rf "$root"
  builder=$(docker create --interactive --network host "$unpacked" /debootstrap/rootfs.sh "$suite")
  trap 'docker rm --force "$builder"; docker rmi "$unpacked"' EXIT
  # It reaches the mirror as this machine's apt does.
  { ! has apt-config || apt-config dump Acquire::http Acquire::Check-Date Acquire::Check-Valid-Until; } |
    docker start --attach --interactive "$builder"
  docker export "$builder" | docker import - "$base"
}

if ! exists "$base"; then
  say "building the hosts' image $base; this takes a few minutes, once"
  logged "$home/$suite-base.log" "the image could not be built" build_base
fi

if ! exists "$image"; then
  container=$(docker create --network none "$base" /usr/local/lib/lab/prepare-image)
  trap 'docker rm "$container" >/dev/null' EXIT
  pack "$files" | docker cp - "$container:/"
  docker start --attach "$container" >"$home/$suite-image.log" 2>&1 ||
    fail "the image could not be prepared" "read $home/$suite-image.log"
  docker commit "$container" "$image" >/dev/null
fi
echo "$image"
