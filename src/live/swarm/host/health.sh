# shellcheck shell=sh
# STEPS_SCRIPT AT_ONCE: runs the batches on stdin side by side. Each is a line of its seconds, its
# network namespace and its steps. Each line of their output begins with the number of its batch.
steps=$1 at_once=$2
need awk timeout
shell='sh'
! command -v bash >/dev/null || shell='bash --norc'
export LC_ALL=C netns=/var/run/docker/netns
[ -d "$netns" ] || [ ! -d /run/snap.docker/netns ] || netns=/run/snap.docker/netns

batch() {
  seconds=$1 namespace=$2
  shift 2
  # shellcheck disable=SC2086
  set -- timeout "$seconds" $shell -c "$steps" probe "$@"
  case $namespace in
    host) exec "$@" ;;
    /*) exec nsenter "--net=$namespace" "$@" ;;
    *) exec nsenter "--net=$netns/$namespace" "$@" ;;
  esac
}

batches=$(cat)
number=0
set -f
IFS='
'
for line in $batches; do
  IFS=' '
  # One write for each line keeps the batches' lines apart. A step reports its own status.
  # shellcheck disable=SC2086
  batch $line 2>&1 | awk -v number=$number '{ print number, $0; fflush() }' &
  number=$((number + 1))
  [ $((number % at_once)) != 0 ] || wait
done
wait
echo end
