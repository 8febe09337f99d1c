# shellcheck shell=sh
# shellcheck disable=SC2154 # data_common.sh sets the variables.
# ID KIND NAME LISTING [--label=KEY=VALUE]...: restores the archive on stdin beside its place, and
# renames it there if its listing has the checksum LISTING, which it then prints.
exec 2>&1
id=$1 kind=$2 name=$3 expected=$4
shift 4
take_turn "$id"
# The claim says that an empty volume is this move's own, from a try that was cut short.
claim=$work/claim
staged=
trap 'rm -rf ${staged:+"$staged"}; [ -e "$claim" ] || rm -rf "$work"' EXIT
# A lost connection must not end it between the volume's making and its filling.
trap '' HUP PIPE

finish() {
  sync -f "$place"
  rm -f "$claim"
  echo "$expected"
  exit
}

place=
if [ "$kind" = bind ] || has_volume "$name"; then
  place=$(locate "$kind" "$name")
  if ! is_vacant "$place" || { [ "$kind" = volume ] && [ ! -e "$claim" ]; }; then
    digest "$place"
    [ "$sum" = "$expected" ] || fail "it is there already, with other content"
    finish
  fi
fi

if [ "$kind" = volume ]; then
  # Not among the volumes, where Docker would take it for one.
  staged=$(data_root)/swarmctl-$id
else
  if mountpoint -q "$place"; then fail "$place is a mount point, which cannot be filled in one step"; fi
  (umask 022 && mkdir -p "${place%/*}/")
  staged=${place%/*}/.swarmctl-$id
fi
rm -rf "$staged"
mkdir "$staged"
exact_tar --same-owner -xpf - -C "$staged"
restored=$(find "$staged" -mindepth 1 -maxdepth 1)
digest "$restored"
[ "$sum" = "$expected" ] || fail "the restored files differ from the source's"
sync -f "$staged"

if [ -z "$place" ]; then
  [ "$(stat -c %d "$staged")" = "$(stat -Lc %d "${staged%/*}/volumes")" ] ||
    fail "Docker's volumes are on another file system than its data root"
  if has_volume "$name"; then fail "a volume of that name has appeared meanwhile"; fi
  put "$claim" </dev/null
  engine volume create "$@" -- "$name" >/dev/null
  place=$(locate volume "$name")
fi
# A folder can be renamed over an empty folder, and over nothing else.
if [ -d "$restored" ]; then
  mv -T "$restored" "$place"
else
  [ ! -d "$place" ] || rmdir "$place"
  ln -T "$restored" "$place"
fi
finish
