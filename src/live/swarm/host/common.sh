# shellcheck shell=sh
# Comes before each script that `script!` includes. Most run as root, and all stop at the first error.
umask 077
home=/var/lib/swarmctl
# Only a login shell has the folder of snaps' programs on its path.
PATH=$PATH:/snap/bin
snap_unit=snap.docker.dockerd.service
unit=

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

checksum() {
  sha256sum <"$1" | cut -d' ' -f1
}

# need_space FOLDER KIB
need_space() {
  free=$(df -Pk "$1" | awk 'NR == 2 { print $4 }')
  [ "$free" -gt "$2" ] || fail "$1 has $free KiB free, and needs $2"
}

engine() {
  docker -H unix:///var/run/docker.sock "$@"
}

# Sets `unit` to the one that runs dockerd, or else would. A host may have a package and the snap.
find_unit() {
  [ -z "$unit" ] || return 0
  for state in ActiveState=active UnitFileState=enabled LoadState=loaded; do
    for unit in docker.service "$snap_unit"; do
      [ "$(systemctl show --property "${state%=*}" "$unit" 2>/dev/null)" != "$state" ] || return 0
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
    root=$(snap get docker data-root 2>/dev/null) || true
    root=${root:-/var/snap/docker/common/var-lib-docker}
  fi
  if [ -z "$root" ]; then
    started_as=$(systemctl show --property ExecStart docker.service 2>/dev/null) || true
    root=$(flag data-root)
  fi
  if [ -z "$root" ]; then
    config=$(flag config-file)
    root=$(sed -n 's/.*"data-root"[[:space:]]*:[[:space:]]*"\([^"]*\)".*/\1/p' \
      "${config:-/etc/docker/daemon.json}" 2>/dev/null) || true
  fi
  echo "${root:-/var/lib/docker}"
}

# Prints the root of the system's containerd if it holds images or containers' layers, as it does
# on a new Docker 29. A containerd that dockerd starts for itself stays inside the data root.
image_store() {
  started_as=$(systemctl show --property ExecStart containerd.service 2>/dev/null) || true
  store=$(flag root)
  if [ -z "$store" ]; then
    config=$(flag config)
    store=$(containerd ${config:+--config "$config"} config dump 2>/dev/null |
      sed -n "s/^root = [\"']\(.*\)[\"']\$/\1/p")
  fi
  store=${store:-/var/lib/containerd}
  for held in "$store"/io.containerd.snapshotter.*/snapshots/* "$store"/io.containerd.content.*/blobs/*/*; do
    if [ -e "$held" ]; then
      echo "$store"
      return
    fi
  done
}

flag() {
  printf '%s\n' "$started_as" | sed -n "s/.*--$1[= ]\([^ ;]*\).*/\1/p"
}

# While the socket unit listens, any client starts dockerd again.
stop_docker() {
  need_unit
  [ "$unit" = "$snap_unit" ] || systemctl stop docker.socket 2>/dev/null || true
  systemctl stop "$unit"
}

# dockerd must not inherit the lock on descriptor 9. A unit that failed too often starts only
# after a reset.
start_docker() {
  need_unit
  systemctl reset-failed "$unit" docker.socket 2>/dev/null || true
  systemctl start "$unit" 9>&-
}

# detach SCRIPT ARGUMENTS: runs on without the connection. The script goes by file, since
# systemd-run would expand its variables. A scope of its own outlives the login session.
detach() {
  job=$(mktemp /run/swarmctl.XXXXXX)
  # shellcheck disable=SC2016
  printf 'rm -f "$0"\n%s\n' "$1" >"$job"
  shift
  set -- sh -e "$job" "$@"
  if [ -d /run/systemd/system ] && systemd-run --quiet --scope true 2>/dev/null; then
    set -- systemd-run --quiet --scope "$@"
  fi
  setsid "$@" </dev/null >/dev/null 2>&1 &
}

# A job holds its folder's lock, on descriptor 9, for as long as it lives.
is_running() {
  [ -d "$1" ] && ! flock --shared --nonblock "$1" true
}
