# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# Stops Docker. A hung one is killed when the unit's time to stop runs out, which counts as a failure.
trap '' HUP PIPE
stop_docker || ! systemctl is-active --quiet "$unit"
