# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# ARCHIVE backup|mend|mend-at-once: swaps its Swarm state in. The first state that a backup displaces
# is kept, as swarm.before-restore. A mend sets each aside. Every step may be repeated.
archive=$1 kind=$2
exec 9<"$home"
try_lock 9 || fail "another restore is running"
staged=
is_stopped=

finish() {
  status=$?
  set +e
  rm -rf "$archive" "$archive".?????? ${staged:+"$staged"}
  case ${is_stopped:+$kind} in
    backup) start_docker || status=1 ;;
    # The next look says why it does not start.
    mend) start_docker ;;
    mend-at-once) start_docker --no-block ;;
  esac
  exit "$status"
}

trap finish EXIT
# A lost connection must not end it halfway.
trap '' HUP PIPE
trap 'exit 1' INT TERM
need gzip tar timeout
need_unit
root=$(data_root)
[ -d "$root" ] || fail "Docker's data root $root does not exist"
# Beside its target, so that the swap is a rename.
staged=$root/swarm.staged
rm -rf "$staged"
mkdir "$staged"
tar -xzpf "$archive" --numeric-owner -C "$staged" swarm
find "$staged" -exec sync {} +
is_stopped=yes
stop_docker
if [ "$kind" != backup ]; then
  set_aside "$root"
elif [ -d "$root/swarm/certificates" ] && [ ! -e "$root/swarm.before-restore" ]; then
  mv "$root/swarm" "$root/swarm.before-restore"
elif [ -e "$root/swarm" ]; then
  mv "$root/swarm" "$staged/displaced"
fi
mv "$staged/swarm" "$root/swarm"
sync "$root"
