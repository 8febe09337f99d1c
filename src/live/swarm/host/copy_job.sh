# shellcheck shell=sh
# FOLDER ROOT PID SECONDS: copies dockerd's Swarm state as it is at one moment, as a crash would
# leave it. Unless SECONDS is 0, the copy is deleted after that time, in case nobody comes for it.
#
# Raft only appends to its newest log, of at most about 64 MB, and never changes an older log or a
# snapshot. So dockerd is paused only to list the files, and to copy that log and the keys.
folder=$1 pid=$3 lifetime=$4
archive=$folder/swarm.tar.gz copy=$folder/swarm logs=raft/wal-v3-encrypted
watchdog=
# After about 5 s, the other nodes would give up this one's overlay networks and service names.
longest_pause=2

# Whoever discards the copy deletes this file first.
is_wanted() {
  [ -e "$folder/manifest.json" ]
}

finish() {
  set +e
  trap '' HUP INT TERM
  go_on
  rm -rf "$copy" "$folder/files"
  [ -e "$folder/done" ] || rm -f "$archive"
  exec 9<&-
  if [ "$lifetime" = 0 ] && is_wanted; then return; fi
  trap 'lifetime=0' HUP INT TERM
  while [ "$lifetime" -gt 0 ] && is_wanted; do
    sleep 1
    lifetime=$((lifetime - 1))
  done
  rm -rf "$folder"
}

is_paused() {
  ! grep -h '^State:' /proc/"$pid"/task/*/status | grep -qv stopped
}

# The watchdog ends the pause in time, even if the disk stalls or this script is killed outright.
pause() {
  (kill -STOP "$pid" && sleep "$longest_pause" && kill -CONT "$pid") 9>&- &
  watchdog=$!
  for _ in $(seq 50); do
    ! is_paused || return 0
    sleep 0.02
  done
  return 1
}

go_on() {
  [ -n "$watchdog" ] || return 0
  kill -KILL "$watchdog" 2>/dev/null
  wait "$watchdog" 2>/dev/null
  kill -CONT "$pid"
  watchdog=
}

copy_newest_log() {
  for log in "$logs"/*.wal; do newest=$log; done
  cp -p "$newest" "$copy/$logs/"
}

# The folder `worker` is a cache of this node's tasks, which can be huge. Docker makes it again.
copy_what_changes() {
  find -L . -type f ! -name '*.tmp' ! -name '.tmp-*' ! -path './worker/*' >"$folder/files" &&
    cp -RLp certificates ./*.json "$copy/" && copy_newest_log
}

is_being_written() {
  # shellcheck disable=SC2010 # Only the targets of the links are read.
  ls -l /proc/"$pid"/fd 2>/dev/null | grep -qF "/${1##*/}"
}

# Fails if a new snapshot was unfinished at the pause, or has displaced a file since.
copy_the_rest() {
  sort "$folder/files" | while IFS= read -r file; do
    [ ! -e "$copy/$file" ] || continue
    case $file in *.snap) ! is_being_written "$file" || exit 1 ;; esac
    mkdir -p "$copy/${file%/*}" && cp -p "$file" "$copy/$file" || exit 1
  done
}

try_to_copy() {
  rm -rf "$copy"
  # This first copy brings the log into the cache.
  mkdir -p "$copy/$logs" && copy_newest_log && rm "$copy/$logs"/* || return 1
  if pause && copy_what_changes && is_paused; then
    go_on
    copy_the_rest
  else
    go_on
    return 1
  fi
}

exec 2>"$folder/log"
trap finish EXIT
trap 'fail "a signal ended the copy"' HUP INT TERM
cd "$2/swarm" || exit
tries=1
until try_to_copy; do
  if [ $tries = 5 ] || ! is_wanted; then
    fail "$tries tries gave no whole copy within a pause of $longest_pause s; the disk may be full or too busy"
  fi
  tries=$((tries + 1))
  sleep 3
done
tar -czf "$archive" -C "$folder" manifest.json swarm
sync "$archive"
checksum "$archive" | put "$folder/sha256"
put "$folder/done" </dev/null
