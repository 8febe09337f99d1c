#!/usr/bin/env bash
# Waits for up to $TIMEOUT seconds until no service of $STACK is being updated, by the word of any of
# $MANAGERS. Fails if an update of the last deploy was rolled back or paused.
set -euo pipefail
# shellcheck source=workflows/manager.sh
. "$(dirname "$0")/manager.sh"

[[ ${STACK:-} ]] || refuse 'The input "stack" is empty' 'give it the name that "docker stack deploy" has'
timeout=${TIMEOUT:-600}
[[ $timeout =~ ^[1-9][0-9]*$ ]] || refuse 'The input "timeout" is no number' 'give it in seconds'
read -ra managers <<<"${MANAGERS?}"
# One deploy changes its services within so many seconds. An older rollback was another deploy's.
span=60
format='{{.Spec.Name}} {{.UpdatedAt.Unix}} {{with .UpdateStatus}}{{.StartedAt.Unix}} {{.State}}{{end}}'

# Prints a line for each service, and nothing for a stack that has none.
read_services() {
  local manager ids
  for manager in "${managers[@]}"; do
    ids=$(docker_on "$manager" service ls --quiet --filter "label=com.docker.stack.namespace=$STACK") || continue
    [[ $ids ]] || return 0
    # shellcheck disable=SC2086
    docker_on "$manager" service inspect --format "$format" $ids && return
  done
  return 1
}

# judge SERVICES fails for a failed update, and sets `awaited` to one that goes on.
judge() {
  local name changed started state newest=0 outcome
  while read -r name changed started state; do
    newest=$((${started:-$changed} > newest ? ${started:-$changed} : newest))
  done <<<"$1"
  awaited=
  while read -r name changed started state; do
    case $state in
      '' | completed) continue ;;
      paused) outcome='has failed, and is paused' ;;
      rollback_completed) outcome='was rolled back' ;;
      rollback_paused) outcome='has failed, and so has its rollback' ;;
      *) awaited="the update of $name" && continue ;;
    esac
    ((newest - changed > span)) ||
      refuse "The update of $name $outcome" "see why; on a manager: docker service ps --no-trunc $name"
  done <<<"$1"
}

before=
while :; do
  if services=$(read_services); then
    [[ $services ]] || refuse "The stack $STACK has no service" 'check the input "stack"; on a manager: docker stack ls'
    judge "$services"
    # Swarm begins an update a moment after the deploy, so one look proves nothing.
    [[ $awaited || $services != "$before" ]] || break
  else
    awaited='a manager to answer' services=
  fi
  before=$services
  ((SECONDS < timeout)) ||
    refuse "The deploy still waits for ${awaited:-its services to settle}" 'on a manager: docker service ls'
  sleep 2
done
echo "No update of the stack $(visible "$STACK") has failed."
