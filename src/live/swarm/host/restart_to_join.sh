# shellcheck shell=sh
# ADDRESS: restarts Docker, with that manager in place of the one that the node joined through.
# After a failed promotion, a restart alone would have dockerd call the old address again.
trap '' HUP PIPE
file=$(data_root)/swarm/docker-state.json
trap start_docker EXIT
stop_docker || true
state=$(sed "s|\"RemoteAddr\":\"[^\"]*\"|\"RemoteAddr\":\"$1\"|" "$file")
printf '%s' "$state" | put "$file"
trap - EXIT
start_docker
