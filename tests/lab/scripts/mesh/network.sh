#!/usr/bin/env bash
# A mesh lab's network is a bridge in a namespace of its own, where no firewall of this machine
# sees it. The hosts and the balancer run there too.
#   up NAME PREFIX  this machine gets PREFIX.1, and the namespace PREFIX.2
#   down NAME       ends all that runs in the namespace, and removes it
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/../common.sh"
name=$2

case $1 in
  up)
    ip netns add "$name"
    # Without an address of its own, a bridge changes it as ports come and go.
    ip -n "$name" -batch - <<END
link set lo up
link add bridge0 address 02:77:00:00:00:02 up type bridge
address add $3.2/24 dev bridge0
END
    ip link add "$name" up type veth peer name machine netns "$name"
    ip -n "$name" link set machine master bridge0 up
    ip address add "$3.1/24" dev "$name"
    ;;
  down)
    while mapfile -t pids < <(ip netns pids "$name") && [ ${#pids[@]} != 0 ]; do
      ((SECONDS < 60)) || fail "processes of $name did not end" "look at: ip netns pids $name"
      kill -KILL "${pids[@]}" 2>/dev/null || true
      sleep 0.1
    done
    # The kernel would remove it only later, when the next lab may already want its name.
    [ ! -e "/sys/class/net/$name" ] || ip link delete "$name"
    ip netns delete "$name"
    ;;
esac
