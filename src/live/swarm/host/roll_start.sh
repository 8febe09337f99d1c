# shellcheck shell=sh
# FOLDER COMMAND: starts the command, unless this folder has had it. It outlives sshd and Docker.
make_home
mkdir -p "$1"
exec 9<"$1"
# If the lock is held, an earlier call has started it.
await_lock 2 || exit 0
[ ! -e "$1/command" ] || exit 0
printf '%s\n' "$2" | put "$1/command"
# A daemon that the command starts must not inherit the lock.
# shellcheck disable=SC2016
detach 'status=0
(umask 022 && cd / && exec sh "$1/command") >"$1/output" 2>&1 9>&- || status=$?
echo "$status" >"$1/status.new"
sync "$1/status.new" "$1/output"
mv "$1/status.new" "$1/status"
sync "$1"' "$1"
