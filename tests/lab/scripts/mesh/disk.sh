#!/usr/bin/env bash
# disk.sh IMAGE prints the path of a disk that boots that image of the lab's hosts on a kernel of
# its own, building it if its recipe changed.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/../common.sh"
image=$1
files=$(dirname "$0")/../../mesh-host
disk=$home/mesh/disk-$({ echo "$image" && cat "$0" && pack "$files"; } | digest)
root=$home/mesh/disk-build

unpack_image() {
  container=$(docker create --network none "$image" true)
  trap 'docker rm "$container"' EXIT
  docker export "$container" | tar -C "$root" --numeric-owner -x
}

build() {
  rm -rf "$root"
  mkdir -p "$root"
  unpack_image
  pack "$files" | tar -C "$root" -x
  cd "$root"
  # These make up for a shared kernel. Without them Docker has its defaults, and really syncs.
  rm -r .dockerenv etc/docker/daemon.json etc/systemd/system/{docker,containerd,systemd-reboot}.service.d
  # Its Python would double the time of a boot, so mesh-boot does its work.
  rm usr/bin/cloud-init usr/lib/systemd/system-generators/cloud-init-generator
  for unit in lab-booted lab-exec-port; do
    ln -s "../$unit.service" etc/systemd/system/multi-user.target.wants/
  done
  # Nothing leaves the lab, and a pull from Docker Hub fails at once.
  echo 'nameserver 127.0.0.1' >etc/resolv.conf
  echo '127.0.0.1 localhost' >etc/hosts
  mke2fs -q -F -t ext4 -d . "$disk.new" 4G
  mv "$disk.new" "$disk"
  rm -r "$root"
}

mkdir -p "$home/mesh"
if [ ! -e "$disk" ]; then
  say "building the mesh hosts' disk"
  logged "$home/mesh/disk.log" "the disk could not be built" build
fi
echo "$disk"
