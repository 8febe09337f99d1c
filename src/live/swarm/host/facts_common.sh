# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# Comes before the facts_*.sh, which change nothing. Each fact is a name and a value, ended by NULs.
export LC_ALL=C

say() {
  printf '%s\0' "$1" "$2"
}

is_masked() {
  for mask in "/etc/systemd/system/$1" "/run/systemd/system/$1"; do
    if [ -L "$mask" ] && [ -c "$mask" ]; then return 0; fi
  done
  return 1
}

# The links on the disk count, since systemd may not have read them again.
is_enabled() {
  for folder in /etc/systemd/system /usr/lib/systemd/system /lib/systemd/system /run/systemd/generator*; do
    for link in "$folder"/*.target.*/"$1"; do
      if [ -L "$link" ]; then return 0; fi
    done
  done
  return 1
}

# A unit also starts at boot if an enabled one wants it.
starts_at_boot() {
  ! is_enabled "$1" || return 0
  for relation in WantedBy RequiredBy; do
    read_property "$1" "$relation"
    for wanting in $property; do
      case $wanting in *.service) ! is_enabled "$wanting" || return 0 ;; esac
    done
  done
  return 1
}

say time "$(date +%s)"
[ ! -s /etc/machine-id ] || say machine-id "$(cat /etc/machine-id)"
read_ahead ActiveState,ExecStart,FragmentPath,MainPID,Requires,Result \
  docker.service containerd.service ssh.service sshd.service
