#!/usr/bin/env bash
# Fails while swarmctl holds its lock, or if none of $MANAGERS can tell.
# Otherwise sets the step's outputs manager and docker-host to the one that answered.
# With DOCKER_SUDO=true it runs Docker there with `sudo -n`.
set -euo pipefail

# Prints its argument on one line, with each byte that is not printable ASCII as \xNN.
visible() {
  local LC_ALL=C text=${1//$'\n'/ } byte at
  for ((at = 0; at < ${#text}; at++)); do
    byte=${text:at:1}
    if [[ $byte == [[:print:]] ]]; then printf %s "$byte"; else printf '\\x%02x' "'$byte"; fi
  done
}

# refuse MESSAGE HINT. The message may hold an operator's words, which must stay text.
refuse() {
  local message
  message=$(visible "${1:0:1000}")
  echo "::error::${message//%/%25}"
  echo "hint: $2" >&2
  exit 1
}

# `inspect` would fail alike for an absent lock and a broken manager. The filter matches prefixes.
format='{{if eq .Name "swarmctl-lock"}}{{.Label "swarmctl.state"}}:{{.Label "swarmctl.summary"}}{{end}}'

# read_lock MANAGER DOCKER_HOST
read_lock() {
  local query=(config ls --filter name=swarmctl-lock --format "$format") docker=docker said
  [[ ${DOCKER_SUDO:-} != true ]] || docker='sudo -n docker'
  # Marks tell the answer from whatever the login prints. The last one comes only after a success.
  local mark=$RANDOM$RANDOM$RANDOM$RANDOM
  local script="printf '<%s>' $mark && $docker ${query[*]@Q} && printf '</%s>' $mark"
  said=$(timeout 30 ssh -n -- "$1" "$script") || return
  if [[ $said == *"<$mark>"*"</$mark>"* ]]; then
    said=${said#*"<$mark>"}
    printf %s "${said%%"</$mark>"*}"
  elif [[ $said != *"<$mark>"* && $docker == docker ]]; then
    # The key may be restricted to `docker system dial-stdio`, which has then run in our place.
    timeout 30 docker --host "$2" "${query[@]}"
  else
    return 1
  fi
}

read -ra managers <<<"${MANAGERS?}"
for manager in "${managers[@]}"; do
  url=ssh://$manager
  if [[ $manager == *:* ]]; then url="ssh://[$manager]"; fi
  lock=$(read_lock "$manager" "$url") || {
    echo "warning: $manager cannot read the lock" >&2
    continue
  }
  read -rd '' lock <<<"$lock" || true
  case $lock in
    '' | free:* | parked:*)
      echo "Deploys are not frozen, according to $manager."
      printf 'manager=%s\ndocker-host=%s\n' "$manager" "$url" >>"$GITHUB_OUTPUT"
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
