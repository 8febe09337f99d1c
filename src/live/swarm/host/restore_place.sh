# shellcheck shell=sh
# shellcheck disable=SC2154 # restore_common.sh sets the variables.
# folder|file SUFFIX VOLUME NOTE CONTAINER...: stops these plain containers, and swaps the staged
# copy in. Every step may be repeated.
form=$1 volume=$3 note=$home/$4
find_aside "$2" "$volume"
shift 4
[ -e "$staged/whole" ] || fail "the copy beside $place is gone"
for container; do
  echo "$container" >>"$note"
  engine stop -- "$container" >/dev/null
done

if [ ! -e "$staged/cleared" ] && holds_data; then
  if [ -n "$is_mount_point" ]; then
    mkdir -p "$aside"
    entries "$place" -exec mv -t "$aside" -- {} +
  else
    [ -z "$volume" ] || engine volume create -- "$kept_as" >/dev/null
    # This replaces an empty folder, and nothing else.
    is_vacant "$aside" || fail "$kept_as is in the way"
    mv -T "$place" "$aside"
  fi
fi
put "$staged/cleared" </dev/null

if [ -n "$is_mount_point" ]; then
  entries "$staged/new" -exec mv -t "$place" -- {} +
  chown --reference="$staged/new" "$place"
  chmod --reference="$staged/new" "$place"
elif [ "$form" = folder ]; then
  [ ! -e "$staged/new" ] || mv -T "$staged/new" "$place"
else
  [ ! -d "$place" ] || rmdir "$place"
  find "$staged/new" -mindepth 1 -maxdepth 1 -type f -exec mv -T -- {} "$place" ';'
  [ -f "$place" ] || fail "cannot put the file at $place"
fi
sync "${place%/*}/"
echo "- - $(identity "$place") empty" | put "$home/restored-$id"
rm -rf "$staged"
