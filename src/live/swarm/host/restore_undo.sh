# shellcheck shell=sh
# shellcheck disable=SC2154 # restore_common.sh sets the variables.
# SUFFIX VOLUME: deletes what was staged or placed, and puts back what was there.
volume=$2
find_aside "$1" "$volume"
if is_restored "$id" "$place" || [ -e "$staged/cleared" ]; then
  if [ -n "$is_mount_point" ]; then entries "$place" -exec rm -rf -- {} +; else rm -rf "$place"; fi
fi
rm -rf "$staged" "$home/restored-$id"
if [ -n "$is_mount_point" ] && [ -e "$aside" ]; then
  entries "$aside" -exec mv -t "$place" -- {} +
  rmdir "$aside"
elif [ -e "$aside" ] && is_vacant "$place"; then
  mv -T "$aside" "$place"
  [ -z "$volume" ] || engine volume rm -- "$kept_as" >/dev/null
elif [ -n "$volume" ] && is_vacant "$place"; then
  # An empty volume would pass for the data. Docker keeps one that a container refers to.
  (umask 022 && mkdir -p "$place")
  engine volume rm -- "$volume" >/dev/null 2>&1 || true
fi
