# shellcheck shell=sh
# SECONDS BEGIN END: runs the line BEGIN and prints `ready`. It runs END once a line comes on stdin,
# the connection is lost, or the time is up. With 0 seconds there is no limit.
seconds=$1 begin=$2 end=$3
trap '' HUP PIPE
trap 'exit 1' INT TERM
trap 'eval "$end" </dev/null >&2' EXIT
eval "$begin" </dev/null >&2
echo ready
said=$(timeout "$seconds" head -n 1) || said=
trap - EXIT
eval "$end" </dev/null >&2
[ "$said" = 'done' ] || fail "it was ended before the copy was"
