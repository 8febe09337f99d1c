# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# PROGRAM: if dockerd has died of its Swarm state since it last came up, prints the host's name and
# why. The program is swarm_crash.awk.
find_unit || exit 0
read_property "$unit" ActiveState
[ "$property" != active ] || exit 0
log=$(journalctl --unit "$unit" --boot --lines 2000 --output cat)
why=$(printf '%s\n' "$log" | awk "$1")
[ -z "$why" ] || echo "$(uname -n) $why"
