# shellcheck shell=sh
# FOLDER SECONDS JOB: starts keys_job.sh, which needs no connection.
exec 9<"$1"
# If the lock is held, an earlier call has started it.
await_lock 2 || exit 0
[ ! -e "$1/done" ] || exit 0
check_sshd
rm -f "$1/went-back" "$1/unconfirmed" "$1/confirm" "$1/give-up"
put "$1/switched" </dev/null
detach "$3" "$1" "$2"
