# shellcheck shell=sh
# Prints Docker's record of the node's join, if dockerd still goes by it: it has not been started
# since that join, or a failed promotion has marked the join as unfinished.
# The folder `worker` is made by the join and never changes, and each start writes the pid file.
swarm=$(data_root)/swarm
state=$(cat "$swarm/docker-state.json")
joined=$(stat -c %Y "$swarm/worker")
started=0
[ ! -e /var/run/docker.pid ] || started=$(stat -c %Y /var/run/docker.pid)
case $state in
  *'"JoinInProgress":true'*) ;;
  *) [ "$started" -le "$joined" ] || state='{}' ;;
esac
printf '%s\n' "$state"
