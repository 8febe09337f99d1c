#!/usr/bin/env bash
# probes.sh SSH_CONFIG MANAGER makes the main probes of `swarmctl health` over ssh, one after another,
# as an operator's own script would. It prints how many have passed, and fails at the first that does not.
set -euo pipefail
config=$1 manager=$2 count=0

on() { ssh -n -F "$config" -o SetEnv=LAB_QUIET=yes "$@"; }

probe() {
  on "$@" >/dev/null || { echo "failed: $*" >&2 && exit 1; }
  count=$((count + 1))
}

# Both an open port and a refusal show that the other end was reached.
arrives() { echo "timeout 3 bash -c ': </dev/tcp/$1/9' 2>&1 | grep -q refused"; }
accepts() { echo "timeout 3 bash -c ': </dev/tcp/$1/$2'"; }

declare -A address names balancer client
services=$(on "$manager" "docker service inspect \$(docker service ls -q)")
probe "$manager" "! docker service ls --format '{{.Replicas}}' | grep -vE '^([0-9]+)/\\1'"
nodes=$(on "$manager" "docker node ls --format '{{.Hostname}}'")
for node in $nodes; do
  address[$node]=$(on "$node" "docker info --format '{{.Swarm.NodeAddr}}'")
  probe "$node" "! docker ps --all --format '{{.Status}}' | grep -e unhealthy -e Restarting"
  networks=$(on "$node" "docker network inspect \$(docker network ls -q --filter driver=overlay)")
  while read -r id name own container; do
    names[$id]=$name balancer[$node $id]=$own
    [ "$name" = ingress ] || client[$node $id]=$(on "$node" "docker inspect --format '{{.State.Pid}}' $container")
  done < <(jq -r '.[] | select(.Containers | length > 0) | [.Id, .Name,
    (.Containers[] | select(.Name | endswith("-endpoint")).IPv4Address | split("/")[0]),
    (.Containers | keys | map(select(length == 64))[0])] | @tsv' <<<"$networks")
done

for node in $nodes; do
  for peer in $nodes; do
    [ "$peer" = "$node" ] || probe "$node" "$(accepts "${address[$peer]}" 7946)"
  done
  for port in $(jq '.[].Endpoint.Ports[]?.PublishedPort' <<<"$services"); do
    probe "$node" "$(accepts "${address[$node]}" "$port")"
  done
  for id in "${!names[@]}"; do
    [ "${balancer[$node $id]:-}" ] || continue
    namespace=lb_${id:0:9}
    [ "${names[$id]}" != ingress ] || namespace=ingress_sbox
    enter="nsenter --net=/var/run/docker/netns/$namespace"
    for peer in $nodes; do
      to=${balancer[$peer $id]:-}
      [[ $to && $peer != "$node" ]] || continue
      probe "$node" "$enter $(arrives "$to")"
      probe "$node" "$enter busybox ping -c 1 -W 3 -s 1396 $to"
    done
    [ "${client[$node $id]:-}" ] || continue
    enter="nsenter -n -t ${client[$node $id]}"
    # A service that shares several networks with the client answers with its address on any.
    while read -r service virtual_ip all_ips; do
      probe "$node" "$enter busybox nslookup -type=a $service. 127.0.0.11 | grep -wE '$all_ips'"
      probe "$node" "$enter $(arrives "$virtual_ip")"
    done < <(jq -r --arg id "$id" '.[] | .Spec.Name as $name | [.Endpoint.VirtualIPs[]? | .Addr |= split("/")[0]]
      | (map(.Addr) | join("|")) as $all | .[] | select(.NetworkID == $id) | [$name, .Addr, $all] | @tsv' <<<"$services")
  done
done
echo "$count probes have passed"
