#!/usr/bin/env bash
# add-layer.sh NAME IMAGE prints the name of an image that is IMAGE with layers/NAME.sh run in it,
# building it if its recipe changed. The recipe can install packages.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"
recipe=$(dirname "$0")/layers/$1.sh
image=swarmctl-lab-$1:$({ echo "$2" && cat "$0" "$recipe"; } | digest)

with_mirror() {
  cat <<'END'
export DEBIAN_FRONTEND=noninteractive
printf '%s\n' "$APT_SETTINGS" >/etc/apt/apt.conf.d/90machine
printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d
chmod +x /usr/sbin/policy-rc.d
apt-get update
END
  cat "$recipe"
  echo 'rm -r /etc/apt/apt.conf.d/90machine /usr/sbin/policy-rc.d /var/lib/apt/lists/*'
}

if ! docker image inspect "$image" >/dev/null 2>&1; then
  # It reaches the mirror as this machine's apt does.
  settings=$(apt-config dump Acquire::http Acquire::Check-Date Acquire::Check-Valid-Until)
  container=$(docker create --network host "$2" env "APT_SETTINGS=$settings" sh -ec "$(with_mirror)")
  trap 'docker rm "$container" >/dev/null' EXIT
  docker start --attach "$container" >"$home/$1-image.log" 2>&1 ||
    fail "the image could not be prepared" "read $home/$1-image.log"
  docker commit --change 'CMD []' "$container" "$image" >/dev/null
fi
echo "$image"
