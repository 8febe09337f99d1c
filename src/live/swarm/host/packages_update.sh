# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh and packages_common.sh set the variables.
# ALLOWS_MAJOR: updates the packages. It may run again after a failure.
find_tool || fail "this host's packages are managed by neither apt nor dnf"
"${tool}_prepare"
"${tool}_finish_interrupted"
"${tool}_refresh" || fail "the package index cannot be refreshed"
settle_updates "$1"
sed 's/^/Held back, as a new major version: /' "$work/held"
patiently "${tool}_upgrade"

# Some packages leave the old dockerd running, which would change at a restart that nobody watches.
find_unit || exit 0
read_property "$unit" MainPID
case $(readlink "/proc/$property/exe") in
  *' (deleted)')
    echo 'Restarting Docker, which has been updated'
    stop_docker || true
    start_docker
    ;;
esac
