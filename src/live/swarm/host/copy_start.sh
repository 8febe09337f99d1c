# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# FOLDER MANIFEST JOB SECONDS: checks what it can, then starts copy_job.sh.
folder=$1
need flock gzip setsid sha256sum tar timeout
need_unit
make_home
mkdir -p "$folder"
exec 9<"$folder"
# If the lock is held, an earlier call has started it.
await_lock 2 || exit 0
[ ! -e "$folder/manifest.json" ] || exit 0
trap 'rm -rf "$folder"' EXIT
root=$(data_root)
[ -d "$root/swarm/raft" ] || fail "$root/swarm holds no Raft state"
read_property "$unit" MainPID
pid=$property
# The unit may start a wrapper.
grep -qsx dockerd "/proc/$pid/comm" || pid=$(pgrep -x -P "$pid" dockerd) || fail "$unit runs no dockerd"
# For the copy and its archive. Raft's files are encrypted, so they do not shrink.
need_space "$folder" $((2 * $(du -sk "$root/swarm" | cut -f1) + 16384))
printf '%s\n' "$2" | put "$folder/manifest.json"
detach "$3" "$folder" "$root" "$pid" "$4"
trap - EXIT
