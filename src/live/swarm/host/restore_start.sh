# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# NOTE: starts the plain containers that restore_place.sh has stopped.
note=$home/$1
[ -e "$note" ] || exit 0
while read -r container; do
  engine start -- "$container" >/dev/null || failed=yes
done <"$note"
rm "$note"
[ -z "${failed:-}" ]
