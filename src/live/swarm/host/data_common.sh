# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# Comes before each data_*.sh. An item is a KIND, `volume` or `bind`, and a NAME.
export LC_ALL=C

has_volume() {
  names=$(engine volume ls -q) || fail "Docker does not list its volumes"
  printf '%s\n' "$names" | grep -qxF -e "$1"
}

# locate KIND NAME
locate() {
  if [ "$1" = volume ]; then
    engine volume inspect -f '{{.Mountpoint}}' -- "$2"
  else
    readlink -m -- "$2"
  fi
}

# Absent, or an empty folder.
is_vacant() {
  [ -e "$1" ] || [ -L "$1" ] || return 0
  [ -d "$1" ] && entry=$(find "$1/" -mindepth 1 -print -quit) && [ -z "$entry" ]
}

# A folder that is removed and made again has another, even if it gets the same inode.
identity() {
  stat -c %i.%W -- "$1"
}

# is_restored ID PLACE: whether PLACE is the copy that move ID put there, and has not been emptied.
# Sets $restored_sum and $restored_origin to what it was restored with.
# shellcheck disable=SC2034 # The caller reads them.
is_restored() {
  [ -e "$home/restored-$1" ] && [ -e "$2" ] || return 1
  read -r restored_sum restored_origin restored_identity filling <"$home/restored-$1"
  [ "$(identity "$2")" = "$restored_identity" ] && { [ "$filling" = empty ] || ! is_vacant "$2"; }
}

# take_turn ID: makes $work, once whatever an earlier swarmctl left running has ended. The script
# of a suspended one would wait on its connection for ever, so it is ended after a while.
take_turn() {
  need find flock sha256sum tar
  make_home
  exec 9>"$home/move.lock"
  if ! await_lock 10; then
    for descriptor in /proc/[0-9]*/fd/9; do
      pid=$(echo "$descriptor" | cut -d/ -f3)
      if [ "$pid" != $$ ] && [ "$(readlink "$descriptor")" = "$(readlink /proc/$$/fd/9)" ]; then
        kill -s KILL "$pid" 2>/dev/null || true
      fi
    done
    flock 9
  fi
  work=$home/move-$1
  mkdir -p "$work"
}

# digest PATH: sets $sum to the checksum of a listing with each file's name, type, mode, owner,
# time, link target and checksum. tar leaves sockets out.
digest() {
  find "$1" ! -type s -printf '%P/ %y %m %U %G %Ts %l\0' >"$work/listing"
  if [ -d "$1" ]; then
    (cd "$1" && find . -type f -exec sha256sum --zero {} +)
  else
    sha256sum <"$1"
  fi >>"$work/listing"
  sort -z -T "$work" -o "$work/listing" "$work/listing"
  # shellcheck disable=SC2034 # The caller reads it.
  sum=$(checksum "$work/listing")
  rm "$work/listing"
}

exact_tar() {
  tar --numeric-owner --acls --xattrs --xattrs-include='*' "$@"
}
