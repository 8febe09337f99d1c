# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# PROGRAM: what dockerd would be started with, and on. The program is dockerd_command.awk.

# Prints the unit as the next boot reads it. systemd itself tells only what it has loaded.
unit_text() {
  read_property "$unit" FragmentPath
  for file in "/etc/systemd/system/$unit" "$property" "/usr/lib/systemd/system/$unit"; do
    if [ -f "$file" ]; then awk 1 "$file" && break; fi
  done
  folders="/etc/systemd/system/$unit.d /run/systemd/system/$unit.d /usr/lib/systemd/system/$unit.d /lib/systemd/system/$unit.d"
  for folder in $folders; do
    for file in "$folder"/*.conf; do printf '%s\n' "${file##*/}"; done
  done | sort -u | while IFS= read -r name; do
    for folder in $folders; do
      if [ -e "$folder/$name" ]; then awk 1 "$folder/$name" && break; fi
    done
  done
}

# Sets `words` to the command, one to a line. Behind a wrapper, such as the snap's, that is the
# running one. Sets `program` only if it may be run outside its unit.
find_command() {
  words='' program=''
  if [ -n "$unit" ]; then
    text=$(unit_text)
    words=$(printf '%s\n' "$text" | awk "$1") || {
      [ $? = 3 ] || fail "$unit cannot be read"
      say unit-error "$unit has several ExecStart lines, with no empty one between them"
    }
    program=$(printf '%s\n' "$words" | sed -n 1p)
    [ "${program##*/}" != dockerd ] || return 0
  fi
  words='' program=''
  read_property "${unit:-docker.service}" MainPID
  pid=${property:-$(cat /var/run/docker.pid 2>/dev/null || true)}
  if grep -qsx dockerd "/proc/${pid:-0}/comm"; then
    words=$(tr '\0' '\n' <"/proc/$pid/cmdline")
    [ "$unit" = "$snap_unit" ] || program=$(command -v "$(printf '%s\n' "$words" | sed -n 1p)" || true)
  fi
}

# setting NAME: prints its text, from the flags or else from the config.
setting() {
  value=$(printf '%s\n' "$words" | awk -v flag="--$1" \
    'previous == flag { print } index($0, flag "=") == 1 { print substr($0, length(flag) + 2) } { previous = $0 }')
  [ -n "$value" ] ||
    value=$(printf '%s' "$config" | tr '\n' ' ' | sed -n "s/.*\"$1\"[[:space:]]*:[[:space:]]*\"\([^\"]*\)\".*/\1/p")
  printf '%s' "$value"
}

# The flag comes first, where no other can take it for its value. An engine that lacks it exits.
validate() (
  if ! command -v "$program" >/dev/null; then
    say unit-error "$program does not exist" && exit
  fi
  IFS='
'
  set -f
  # shellcheck disable=SC2086 # Each line is a word.
  set -- $words
  shift
  if said=$("$program" --validate "$@" 2>&1 </dev/null); then
    say valid ''
  else
    case $said in
      *'unknown flag: --validate'*) say help "$("$program" --help 2>&1)" ;;
      *) say invalid "$said" ;;
    esac
  fi
)

# last_log LINES: what Docker has written since the boot.
last_log() {
  journalctl "_SYSTEMD_UNIT=$unit" --boot --lines "$1" --output cat 2>&1
}

tell_units() {
  say unit "$unit"
  read_property "$unit" Requires
  case $words in *--containerd*) property="$property containerd.service" ;; esac
  for needed in "$unit" $property; do
    ! is_masked "$needed" || say masked "$needed"
  done
  starts_at_boot "$unit" || say disabled "$unit"
  read_property "$unit" Result
  [ "$property" = success ] ||
    say failure-log "$(last_log 2000 | grep -v '^[[:space:]]' | tail -n 1000)"
  read_property "$unit" ActiveState
  case $property in
    inactive | failed) say stopped '' ;;
    *) say last-errors "$(last_log 200 | grep -E 'level=(error|fatal)|^(failed|panic)' | grep -v ' plugin=' | tail -n 3 | cut -c 1-400)" ;;
  esac
  read_property containerd.service ExecStart
  case $property in *--config* | '') return ;; esac
  if [ -s /etc/containerd/config.toml ] && command -v containerd >/dev/null; then
    said=$(containerd config dump 2>&1 >/dev/null) || say containerd-error "$said"
  fi
}

# tell_disk FOLDER
tell_disk() {
  folder=$1
  until [ -d "$folder" ]; do folder=$(dirname -- "$folder"); done
  disk_space "$folder"
  # Not every df counts inodes, and not every file system has a fixed number.
  inodes=$(df -Pi "$folder" 2>/dev/null | awk 'NR == 2 && $2 > 0 && $4 == 0 { print "none" }')
  say disk "$((free_kib / 1024)) $((disk_kib / 1024)) ${inodes:-some} $folder"
}

# tell_member ROOT
tell_member() {
  certificate=$1/swarm/certificates/swarm-node.crt
  [ ! -e "$certificate" ] || say certificate "$(sed '/^-----END/q' "$certificate")"
  [ ! -s "$1/swarm/docker-state.json" ] || say join-state "$(cat "$1/swarm/docker-state.json")"
  [ ! -s "$1/swarm/state.json" ] || say managers "$(cat "$1/swarm/state.json")"
}

tell_root() {
  root=$(setting data-root)
  root=${root:-$(setting graph)}
  root=${root:-/var/lib/docker}
  [ ! -d "$root" ] || root=$(cd -P "$root" && pwd)
  say root "$root"
  state=swarm/docker-state.json
  [ -e "$root/$state" ] || [ ! -e "/var/lib/docker/$state" ] || say state-left-behind ''
  tell_disk "$root"
  tell_member "$root"
}

find_unit || true
find_command "$1"
[ -z "$unit" ] || tell_units
if [ -n "$words" ]; then
  say command "$words"
  config=
  config_file=$(setting config-file)
  config_file=${config_file:-/etc/docker/daemon.json}
  [ ! -e "$config_file" ] || config=$(cat "$config_file")
  say config-path "$config_file"
  say config "$config"
  [ -z "$program" ] || validate
  for key in tlscacert tlscert tlskey seccomp-profile; do
    case $words$config in *"$key"*) file=$(setting "$key") ;; *) continue ;; esac
    case $file in /*) [ -e "$file" ] || say absent-file "$key $file" ;; esac
  done
  tell_root
else
  # Behind a wrapper, a Docker that is down shows no command.
  tell_member "$(data_root)"
fi
if command -v ip >/dev/null; then say addresses "$(ip -o address show)"; fi
tell_disk /var
