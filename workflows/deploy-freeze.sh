#!/usr/bin/env bash
# Fails while swarmctl holds its lock, or if none of $MANAGERS can tell.
# Otherwise sets the step's outputs manager and docker-host to the one that answered.
# With DOCKER_SUDO=true it runs Docker there with `sudo -n`.
set -euo pipefail
# shellcheck source=workflows/manager.sh
. "$(dirname "$0")/manager.sh"

# `inspect` would fail alike for an absent lock and a broken manager. The filter matches prefixes.
format='{{if eq .Name "swarmctl-lock"}}{{.Label "swarmctl.state"}}:{{.Label "swarmctl.summary"}}{{end}}'

read -ra managers <<<"${MANAGERS?}"
for manager in "${managers[@]}"; do
  lock=$(docker_on "$manager" config ls --filter name=swarmctl-lock --format "$format") || {
    echo "warning: $manager cannot read the lock" >&2
    continue
  }
  read -rd '' lock <<<"$lock" || true
  case $lock in
    '' | free:* | parked:*)
      echo "Deploys are not frozen, according to $manager."
      printf 'manager=%s\ndocker-host=%s\n' "$manager" "$(docker_host "$manager")" >>"$GITHUB_OUTPUT"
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
  'the Swarm needs a leader, and the user needs Docker (with sudo: set DOCKER_SUDO=true); on a manager: docker node ls'
