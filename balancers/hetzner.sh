#!/bin/sh
# Takes a server out of a Hetzner Cloud load balancer, or puts it in. See docs/balancer.md.
#
#   hetzner.sh leave|join BALANCER NAME [FLAG...]
#
# It needs hcloud and jq. The flags go to `add-target`, such as --use-private-ip.
set -eu

verb=$1 balancer=$2 name=$3
shift 3

# hcloud refuses to add a target twice, or to remove one whose server has been deleted.
servers=$(hcloud server list --output json)
described=$(hcloud load-balancer describe "$balancer" --output json)
id=$(printf '%s\n' "$servers" | jq --arg name "$name" '[.[]? | select(.name == $name).id][0]')
is_target=$(printf '%s\n' "$described" |
  jq --argjson id "$id" 'any(.targets[]?; .type == "server" and .server.id == $id)')

case $verb/$is_target in
  leave/true) hcloud load-balancer remove-target "$balancer" --server "$id" ;;
  join/false) hcloud load-balancer add-target "$balancer" --server "$name" "$@" ;;
  leave/false | join/true) ;;
  *)
    echo "usage: $0 leave|join BALANCER NAME [FLAG...]" >&2
    exit 1
    ;;
esac
