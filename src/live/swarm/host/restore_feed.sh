# shellcheck shell=sh
# zstd|plain DOCKER_ARGUMENT...: gives stdin to a docker command. Only a failure says anything.
form=$1
shift
failed='it has failed'
feed() {
  engine "$@" >/dev/null || echo "$failed with exit status $?" >&2
}
said=$({ if [ "$form" = zstd ]; then { zstd -d -q -c || echo "$failed" >&2; } | feed "$@"; else feed "$@"; fi; } 2>&1 | tail -n 8)
case $said in *"$failed"*) fail "$said" ;; esac
