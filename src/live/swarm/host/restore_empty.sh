# shellcheck shell=sh
# shellcheck disable=SC2154 # restore_common.sh sets the variables.
# Deletes what an earlier try at loading a dump has written to the folder that we made for it.
is_restored "$id" "$place" || fail "$place is not the folder that was restored"
entries "$place" -exec rm -rf -- {} +
