# shellcheck shell=sh
# shellcheck disable=SC2154 # restore_common.sh sets the variables.
# SUFFIX VOLUME: prints the name under which the earlier copy is kept, if there was one.
find_aside "$1" "$2"
[ ! -e "$aside" ] || printf %s "$kept_as"
