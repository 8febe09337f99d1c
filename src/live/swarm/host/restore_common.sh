# shellcheck shell=sh
# shellcheck disable=SC2154,SC2034 # common.sh sets variables, and the scripts that follow read these.
# Comes before each restore_*.sh, which all begin with ID PLACE.
id=$1 place=$(readlink -m -- "$2")
shift 2
make_home
# A lost connection must not end it between two renames.
trap '' HUP PIPE

# A mount point cannot be renamed, so its entries are moved one by one.
is_mount_point=
if [ -d "$place" ] && mountpoint -q "$place"; then is_mount_point=yes; fi
staged=${place%/*}/.swarmctl-$id
[ -z "$is_mount_point" ] || staged=$place/.swarmctl-$id

# entries FOLDER ACTION...: runs find's action on all that is not ours or the file system's.
entries() {
  folder=$1
  shift
  find "$folder/" -mindepth 1 -maxdepth 1 ! -name '.swarmctl-*' ! -name '.before-*' ! -name lost+found "$@"
}

holds_data() {
  if [ -z "$is_mount_point" ]; then
    ! is_vacant "$place"
  else
    entry=$(entries "$place" -print -quit) || fail "cannot list $place"
    [ -n "$entry" ]
  fi
}

# find_aside SUFFIX [VOLUME]: sets `aside` to where the present copy is kept, and `kept_as` to the
# name that the operator knows it by.
find_aside() {
  if [ -n "$is_mount_point" ]; then
    aside=$place/$1 kept_as=$aside
  elif [ -n "$2" ]; then
    aside=${place%/*/*}/$2$1/_data kept_as=$2$1
  else
    aside=$place$1 kept_as=$aside
  fi
}
