# shellcheck shell=sh
# always|unloadable: renames the Swarm state, and starts Docker without it.
root=$(data_root)
# The state may keep dockerd from starting at all.
state=$(timeout 10 docker -H unix:///var/run/docker.sock info -f '{{.Swarm.LocalNodeState}}') || {
  [ $? != 124 ] || [ "$1" = always ] || fail "Docker does not answer in time, and may have loaded its swarm state"
  state=error
}
# Some clients print nothing, and succeed, when there is no daemon.
state=${state:-error}
[ "$state" != inactive ] || exit 0
[ "$state" = error ] || [ "$1" = always ] || fail "Docker has loaded its swarm state after all"
# A lost connection must not end it halfway.
trap '' HUP PIPE
trap start_docker EXIT
stop_docker
set_aside "$root"
sync "$root"
