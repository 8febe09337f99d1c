# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# Prints the KiB and the path of the largest things on the disks that are nearly full.
root=$(data_root)
disk_space "$root"
# What a container has written lies among the layers, where no path tells whose it is.
layers=
if [ "$free_kib" -lt 1048576 ]; then
  # shellcheck disable=SC2016 # The inner shell expands it.
  layers=$(timeout 60 sh -c 'export DOCKER_HOST=unix:///var/run/docker.sock
    docker inspect --size -f "{{.SizeRw}} {{.Name}}" $(docker ps -aq)' |
    awk '{ printf "%d\tthe files that container %s has written\n", $1 / 1024, substr($2, 2) }')
fi 2>/dev/null
for path in "$root"/volumes/* "$root"/containers/* "$root"/* /var/lib/containerd "$home" /var/log/* \
  /var/cache /var/tmp /tmp /home/* /root /srv /opt; do
  case $path in "$root/volumes" | "$root/containers") continue ;; esac
  [ -e "$path" ] || continue
  disk_space "$path"
  inodes=$(df -Pi "$path" 2>/dev/null | awk 'NR == 2 && $2 > 0 { print $4 }')
  if [ "$free_kib" -lt 1048576 ] || [ "${inodes:-1}" = 0 ]; then
    timeout 60 du -skx "$path" 2>/dev/null || true
  fi
done | { cat && printf '%s\n' "$layers"; } | sort -rn | head -n 8
