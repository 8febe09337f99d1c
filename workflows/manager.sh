# shellcheck shell=bash
# For the scripts that ask a manager's Docker. With DOCKER_SUDO=true they run it with `sudo -n`.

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

docker_host() {
  if [[ $1 == *:* ]]; then echo "ssh://[$1]"; else echo "ssh://$1"; fi
}

# docker_on MANAGER ARGUMENT...
docker_on() {
  local query=("${@:2}") docker=docker said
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
    timeout 30 docker --host "$(docker_host "$1")" "${query[@]}"
  else
    return 1
  fi
}
