#!/usr/bin/env bash
# force.sh ADDRESS recovers a lab from the loss of manager-2 and manager-3 in the fewest steps: it
# forces manager-1, which has that address, and promotes both workers. It checks nothing, copies
# nothing and fences nobody.
set -euo pipefail

survivor() { docker exec "$LAB_NAME-manager-1" "$@"; }
has() { [ "$(survivor docker node inspect --format "{{$2}}" "$1" 2>/dev/null)" = "$3" ]; }

wait_until() {
  until "$@"; do
    if ((SECONDS > 180)); then
      printf 'error: waited 180 s for: %s\nhint: run it again on a quiet machine\n' "$*" >&2
      exit 2
    fi
    sleep 0.2
  done
}

survivor docker swarm init --force-new-cluster --advertise-addr "$1" >/dev/null
for worker in worker-1 worker-2; do
  wait_until has $worker .Status.State ready
  survivor docker node promote $worker >/dev/null
  wait_until has $worker .ManagerStatus.Reachability reachable
done
