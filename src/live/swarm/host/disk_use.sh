# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# Prints the KiB and the path of the largest things on the disks that are nearly full.
root=$(data_root)
for path in "$root"/volumes/* "$root"/containers/* "$root"/* /var/lib/containerd "$home" /var/log/* \
  /var/cache /var/tmp /tmp /home/* /root /srv /opt; do
  case $path in "$root/volumes" | "$root/containers") continue ;; esac
  [ -e "$path" ] || continue
  disk_space "$path"
  inodes=$(df -Pi "$path" 2>/dev/null | awk 'NR == 2 && $2 > 0 { print $4 }')
  if [ "$free_kib" -lt 1048576 ] || [ "${inodes:-1}" = 0 ]; then
    timeout 60 du -skx "$path" 2>/dev/null || true
  fi
done | sort -rn | head -n 8
