# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# FOLDER...: hides these, starts a dockerd on the archive on stdin, forces it and lists what it
# holds. Everything is in memory. That dockerd has no image, so no task can start.
mount -t tmpfs rehearsal /run
for real in "$@" /var/lib/containerd "$home" /etc/docker /usr/lib/docker/plugins; do
  [ ! -d "$real" ] || mount -t tmpfs rehearsal "$real"
done
ip link set lo up
mkdir /run/rehearsal
tar -xz -C /run/rehearsal swarm
dockerd --data-root /run/rehearsal --storage-driver vfs --bridge none --iptables=false \
  --ip-forward=false --ip-masq=false >/run/rehearsal.log 2>&1 </dev/null &
dockerd=$!
until engine version >/dev/null 2>&1; do
  kill -0 "$dockerd" 2>/dev/null ||
    fail "dockerd did not start: $(grep -E '^(panic|fatal error):' /run/rehearsal.log || tail -n 3 /run/rehearsal.log)"
  sleep 0.5
done
[ "$(engine info --format '{{.Swarm.LocalNodeState}}')" != error ] ||
  fail "Docker cannot load it: $(engine info --format '{{.Swarm.Error}}')"
# It prints a join token.
engine swarm init --force-new-cluster --advertise-addr 127.0.0.1 >/dev/null
list_contents
