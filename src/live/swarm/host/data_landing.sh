# shellcheck shell=sh
# KIND NAME: prints why the item could not be restored here: `taken`, `mount-point`, `volumes-apart`
# or `read-only`. Otherwise it prints `free`, the KiB that are free for it, and their file system.
if [ "$1" = volume ]; then
  folder=$(data_root)
  if has_volume "$2"; then
    echo taken && exit
  elif [ "$(stat -Lc %d "$folder")" != "$(stat -Lc %d "$folder/volumes")" ]; then
    echo volumes-apart && exit
  fi
else
  folder=$(locate "$1" "$2")
  if ! is_vacant "$folder"; then
    echo taken && exit
  elif [ -d "$folder" ] && mountpoint -q "$folder"; then
    echo mount-point && exit
  fi
  until folder=${folder%/*} && [ -e "$folder/" ]; do
    [ ! -e "$folder" ] || { echo taken && exit; }
  done
fi
if [ -w "$folder/" ]; then
  disk_space "$folder/"
  device=$(stat -Lc %d "$folder/")
  # shellcheck disable=SC2154 # disk_space sets it.
  echo "free $free_kib $device"
else
  echo read-only
fi
