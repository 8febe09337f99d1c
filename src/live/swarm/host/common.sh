# shellcheck shell=sh
# Comes before each script that `script!` includes. Most run as root, and all stop at the first error.
# A pipeline hides the failure of all but its last command, so output that matters goes by variable.
umask 077
home=/var/lib/swarmctl
# Only a login shell has the folders of root's and snaps' programs on its path.
PATH=$PATH:/usr/sbin:/sbin:/snap/bin
snap_unit=snap.docker.dockerd.service
unit=
known_properties=
newline='
'

fail() {
  echo "$*" >&2
  exit 1
}

need() {
  for tool; do
    command -v "$tool" >/dev/null || fail "$tool is not installed"
  done
}

make_home() {
  mkdir -p "$home"
  chmod 700 "$home"
}

# put FILE: replaces it with stdin, in one step that survives a power cut.
put() {
  cat >"$1.new" && sync "$1.new" && mv "$1.new" "$1" && sync "${1%/*}"
}

checksum() (
  line=$(sha256sum <"$1") && echo "${line%% *}"
)

# disk_space FOLDER: sets `disk_kib` and `free_kib` for its file system.
disk_space() {
  table=$(df -Pk "$1") || fail "df cannot measure $1"
  read -r _ disk_kib _ free_kib _ <<END
${table##*
}
END
  case $disk_kib/$free_kib in
    /* | */ | *[!0-9/]*) fail "df gave no figures for $1" ;;
  esac
}

# need_space FOLDER KIB
need_space() {
  disk_space "$1"
  [ "$free_kib" -gt "$2" ] || fail "$1 has $free_kib KiB free, and needs $2"
}

engine() {
  docker -H unix:///var/run/docker.sock "$@"
}

has_systemd() {
  [ -d /run/systemd/system ]
}

# read_property UNIT NAME: sets `property`, which is empty on a host without systemd.
read_property() {
  property=
  has_systemd || return 0
  case $known_properties in *"$newline$1 $2="*)
    property=${known_properties#*"$newline$1 $2="}
    property=${property%%"$newline"*}
    return
    ;;
  esac
  property=$(systemctl show --property "$2" "$1") || fail "systemd does not tell the $2 of $1"
  property=${property#*=}
}

# read_ahead NAME,... UNIT...: lets one call answer many `read_property`. Only a script that changes
# no unit may use it. systemctl puts an empty line between two units.
read_ahead() {
  has_systemd || return 0
  names=$1
  shift
  known_properties=$newline$(systemctl show --property "$names" "$@" 2>/dev/null |
    awk -v units="$*" 'BEGIN { split(units, unit) } NF { print unit[done + 1], $0 } !NF { done++ }')
}

# Sets `unit` to the one that runs dockerd, or else would. A host may have a package and the snap.
find_unit() {
  [ -z "$unit" ] || return 0
  for state in ActiveState=active UnitFileState=enabled LoadState=loaded; do
    for unit in docker.service "$snap_unit"; do
      read_property "$unit" "${state%=*}"
      [ "$property" != "${state#*=}" ] || return 0
    done
  done
  unit=
  return 1
}

need_unit() {
  need systemctl
  find_unit || fail "systemd has neither docker.service nor $snap_unit, so Docker cannot be stopped and started"
}

# Asks dockerd, or else reads what it would be started with.
data_root() {
  root=$(timeout 3 docker -H unix:///var/run/docker.sock info -f '{{.DockerRootDir}}' 2>/dev/null) || root=
  if [ -z "$root" ] && find_unit && [ "$unit" = "$snap_unit" ]; then
    # It fails while the option is not set.
    root=$(snap get docker data-root 2>/dev/null) || root=
    root=${root:-/var/snap/docker/common/var-lib-docker}
  fi
  if [ -z "$root" ]; then
    read_property docker.service ExecStart
    root=$(flag data-root)
  fi
  if [ -z "$root" ]; then
    config=$(flag config-file)
    config=${config:-/etc/docker/daemon.json}
    [ ! -e "$config" ] ||
      root=$(sed -n 's/.*"data-root"[[:space:]]*:[[:space:]]*"\([^"]*\)".*/\1/p' "$config") ||
      fail "$config cannot be read"
  fi
  echo "${root:-/var/lib/docker}"
}

# Prints the root of the system's containerd if it holds images or containers' layers, as it does
# on a new Docker 29. A containerd that dockerd starts for itself stays inside the data root.
image_store() {
  read_property containerd.service ExecStart
  store=$(flag root)
  if [ -z "$store" ] && command -v containerd >/dev/null; then
    config=$(flag config)
    settings=$(containerd ${config:+--config "$config"} config dump) ||
      fail "containerd does not tell where it keeps its data"
    store=$(printf '%s\n' "$settings" | sed -n "s/^root = [\"']\(.*\)[\"']\$/\1/p")
  fi
  store=${store:-/var/lib/containerd}
  for held in "$store"/io.containerd.snapshotter.*/snapshots/* "$store"/io.containerd.content.*/blobs/*/*; do
    if [ -e "$held" ]; then
      echo "$store"
      return
    fi
  done
}

# flag NAME: prints its value in the ExecStart that was read last.
flag() {
  printf '%s\n' "$property" | sed -n "s/.*--$1[= ]\([^ ;]*\).*/\1/p"
}

# While the socket unit listens, any client starts dockerd again.
stop_docker() {
  need_unit
  read_property docker.socket LoadState
  [ "$unit" = "$snap_unit" ] || [ "$property" != loaded ] || systemctl stop docker.socket || return
  systemctl stop "$unit"
}

# dockerd must not inherit the lock on descriptor 9. A unit that failed too often starts only
# after a reset, which fails for a unit that systemd has no need to remember.
# shellcheck disable=SC2120 # Few callers have an option for systemctl.
start_docker() {
  need_unit
  systemctl reset-failed "$unit" docker.socket 2>/dev/null || true
  systemctl start "$@" "$unit" 9>&-
}

# set_aside ROOT: renames the Swarm state, and keeps those that were set aside before.
set_aside() {
  aside=$1/swarm.set-aside
  [ ! -e "$aside" ] || aside=$aside.$(date -u +%Y%m%d-%H%M%S)
  mv "$1/swarm" "$aside"
}

# detach SCRIPT ARGUMENTS: runs on without the connection. The script goes by file, since
# systemd-run would expand its variables. A scope of its own outlives the login session.
detach() {
  need setsid
  job=$(mktemp /run/swarmctl.XXXXXX)
  # shellcheck disable=SC2016
  printf 'rm -f "$0"\n%s\n' "$1" >"$job"
  shift
  set -- sh -e "$job" "$@"
  if has_systemd && systemd-run --quiet --scope true 2>/dev/null; then
    set -- systemd-run --quiet --scope "$@"
  fi
  setsid "$@" </dev/null >/dev/null 2>&1 &
}

# try_lock [-s] DESCRIPTOR: returns 1 if another process holds the lock. flock is silent about that
# and about nothing else. BusyBox's has only these options.
try_lock() {
  flock_said=$(flock -n "$@" 2>&1) && return
  [ -z "$flock_said" ] || fail "cannot take a lock: $flock_said"
  return 1
}

# await_lock SECONDS: takes the lock on descriptor 9, or returns 1 if another holds it for so long.
await_lock() {
  tries=$(($1 * 10))
  until try_lock 9; do
    [ $((tries -= 1)) -gt 0 ] || return 1
    sleep 0.1
  done
}

# A job holds its folder's lock, on descriptor 9, for as long as it lives.
is_running() {
  [ -d "$1" ] && ! try_lock -s 8 8<"$1"
}
