#!/usr/bin/env bash
# Fails while swarmctl holds its lock, or if none of $MANAGERS can tell.
# Otherwise sets the step's output docker-host to the manager that answered.
set -euo pipefail

# refuse MESSAGE HINT. The message may hold an operator's words, which must stay text.
refuse() {
  local message=${1//[[:cntrl:]]/ }
  echo "::error::${message//%/%25}"
  echo "hint: $2" >&2
  exit 1
}

# `inspect` would fail alike for an absent lock and a broken manager. The filter matches prefixes.
format='{{if eq .Name "swarmctl-lock"}}{{.Label "swarmctl.state"}}:{{.Label "swarmctl.summary"}}{{end}}'

read -ra managers <<<"${MANAGERS?}"
for manager in "${managers[@]}"; do
  if [[ $manager == *:* ]]; then manager="[$manager]"; fi
  lock=$(timeout 30 docker --host "ssh://$manager" config ls --filter name=swarmctl-lock --format "$format") || {
    echo "warning: $manager cannot read the lock" >&2
    continue
  }
  read -rd '' lock <<<"$lock" || true
  case $lock in
    '' | free:* | parked:*)
      echo "Deploys are not frozen, according to $manager."
      echo "docker-host=ssh://$manager" >>"$GITHUB_OUTPUT"
      exit 0
      ;;
    held:*)
      refuse "Deploys are frozen: ${lock#held:}" \
        'run this again when swarmctl has finished; if its process has died: swarmctl resume'
      ;;
    *)
      refuse "Cannot tell whether deploys are frozen: the lock has the unknown state '${lock%%:*}'" \
        'on a manager: docker config inspect swarmctl-lock'
      ;;
  esac
done
refuse 'Cannot tell whether deploys are frozen: no manager could read the lock' \
  'the Swarm needs a leader, and the user needs Docker without sudo; on a manager: docker node ls'
