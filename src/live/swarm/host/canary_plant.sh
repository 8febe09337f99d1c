# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# PLACE...: stops Docker, and writes a canary wherever it keeps data. In each PLACE, which must stay
# as it was copied, some of its own files serve as canaries. Prints five fields for each, ended by
# NULs: its place, its path, a checksum of its first bytes, its device and its block. The last two
# are empty unless the bytes are read there.
need dd find od sha256sum
files_per_place=5

# describe PLACE FILE
describe() {
  sum=$(peek "$2" 0)
  [ -n "$sum" ] || fail "$2 cannot be read"
  # Zeros look the same once they are erased.
  [ "$sum" != blank ] || return 0
  device=$(findmnt --noheadings --nofsroot --output SOURCE --target "$2" 2>/dev/null | tail -n 1)
  block=$(filefrag -e -b4096 "$2" 2>/dev/null | awk -F '[:. ]+' '$2 == "0" { print $5; exit }')
  if [ -z "$block" ] || [ "$(peek "$device" "$block" iflag=direct)" != "$sum" ]; then
    device='' block=''
  fi
  printf '%s\0' "$1" "$2" "$sum" "$device" "$block"
}

plant() {
  mkdir -p "$1"
  file=$1/swarmctl-canary
  rm -f "$file"
  head -c 4096 /dev/urandom >"$file"
  sync -f "$file"
  describe "$1" "$file"
}

watch() {
  [ -e "$1" ] || return 0
  # Other hosts may share it, so nobody must be told to erase it.
  case $(stat -f -c %T -- "$1") in nfs* | cifs | smb* | ceph | fuse* | gfs* | ocfs2 | lustre | afs) return 0 ;; esac
  find -H "$1" -xdev -type f -size +0 ! -name "*$newline*" >"$home/files"
  # The first files and the last, which lie in different folders if there are several.
  { head -n "$files_per_place" "$home/files" && tail -n "$files_per_place" "$home/files"; } |
    sort -u >"$home/chosen"
  while IFS= read -r chosen; do describe "$1" "$chosen"; done <"$home/chosen"
}

root=$(data_root)
store=$(image_store)
make_home
# Docker no longer answers after a first try, which may also have deleted the layers without
# overwriting them. So the places are remembered here.
if [ -z "$store" ] && [ -e "$home/image-store" ]; then store=$(cat "$home/image-store"); fi
mkdir -p "$home/erase"
for place; do printf '%s\n' "$place" >"$home/erase/$(printf %s "$place" | sha256sum | cut -c1-32)"; done
stop_docker >&2
# No erase command knows of our folder, whose copies of the swarm's state have served.
if command -v shred >/dev/null; then
  find "$home" -type f ! -path "$home/erase/*" ! -name image-store -exec shred -n 1 {} +
fi
find "$home" -mindepth 1 -maxdepth 1 ! -name erase ! -name image-store -exec rm -rf {} +
plant "$root"
if [ -n "$store" ]; then
  echo "$store" | put "$home/image-store"
  read_property containerd.service LoadState
  [ "$property" != loaded ] || systemctl stop containerd.service >&2
  plant "$store"
fi
for remembered in "$home"/erase/*; do
  [ ! -e "$remembered" ] || watch "$(cat "$remembered")"
done
for state in "$root"/swarm.*; do watch "$state"; done
rm -f "$home/files" "$home/chosen"
