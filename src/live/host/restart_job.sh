# shellcheck shell=sh
# A hung dockerd is killed when the unit's time to stop runs out.
stop_docker || true
start_docker
