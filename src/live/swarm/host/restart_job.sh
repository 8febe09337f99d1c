# shellcheck shell=sh
# A lost connection must not end it halfway.
trap '' HUP PIPE
# A hung dockerd is killed when the unit's time to stop runs out, which counts as a failure.
stop_docker || true
start_docker
