#!/usr/bin/env bash
# runbook.sh NODE PEER replaces the follower NODE of the lab that `make lab` left running, as an
# operator's script would, and asks the manager PEER about the Swarm. It prints each stage's seconds.
set -euo pipefail
export LC_ALL=C
node=$1 peer=$2
index=$((${node#manager-} - 1))

# `docker exec` takes about a third of the time of ssh here, which favours this script.
on() { docker exec "$LAB_NAME-$1" docker "${@:2}"; }
field() { on "$peer" node inspect --format "$2" "$1"; }
field_is() { [ "$(field "$1" "$2")" = "$3" ]; }

wait_until() {
  local deadline=$((SECONDS + 60))
  until "$@" 2>/dev/null; do
    if ((SECONDS > deadline)); then
      printf 'error: waited 60 s for: %s\nhint: start afresh: make lab\n' "$*" >&2
      exit 2
    fi
    sleep 0.1
  done
}

drained() {
  local states
  states=$(on "$peer" node ps --format '{{.CurrentState}}' "$old") && [[ $states != *Running* ]]
}

# The node itself must know of its demotion, or it refuses to leave.
demoted() {
  field_is "$old" '{{if .ManagerStatus}}member{{end}}' '' &&
    [ "$(on "$node" info --format '{{.Swarm.ControlAvailable}}')" = false ]
}

joined() {
  new=$(on "$node" info --format '{{.Swarm.NodeID}}') && field_is "$new" '{{.Status.State}}' ready
}

finished() {
  local now=$EPOCHREALTIME
  local micros=$((${now/./} - ${stage_start/./}))
  printf '%s %d.%03d\n' "$1" $((micros / 1000000)) $((micros / 1000 % 1000)) >&3
  stage_start=$now
}

# Only the stages go to stdout.
exec 3>&1 >/dev/null

old=$(field "$node" '{{.ID}}')
# shellcheck disable=SC2016 # The variables are the template's.
spec=$(field "$old" '--availability={{.Spec.Availability}}{{range $key, $value := .Spec.Labels}}
--label-add={{$key}}={{$value}}{{end}}')
mapfile -t settings <<<"$spec"
join_address=$(field "$peer" '{{.ManagerStatus.Addr}}')
stage_start=$EPOCHREALTIME

on "$peer" node update --availability drain "$old"
wait_until drained
finished drain

on "$peer" node demote "$old"
wait_until demoted
finished demote

on "$node" swarm leave
wait_until field_is "$old" '{{.Status.State}}' down
on "$peer" node rm "$old"
finished remove

join_token=$(on "$peer" swarm join-token --quiet worker)
TF_VAR_join_token=$join_token TF_VAR_join_address=$join_address \
  terraform -chdir="$LAB_DIR/terraform" apply -auto-approve -input=false \
  -replace="module.swarm.tls_private_key.host_key_manager[$index]" \
  -target="module.swarm.docker_container.manager[$index]"
finished apply

wait_until joined
finished join

on "$peer" node update "${settings[@]}" "$new"
finished restore

on "$peer" node promote "$new"
wait_until field_is "$new" '{{.ManagerStatus.Reachability}}' reachable
finished promote
