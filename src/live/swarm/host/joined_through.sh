# shellcheck shell=sh
# Prints Docker's record of the node's join, unless dockerd has been started since that join.
# The folder `worker` is made by the join and never changes, and each start writes the pid file.
swarm=$(data_root)/swarm
pid_file=/var/run/docker.pid
if [ -e "$pid_file" ] && [ "$(stat -c %Y "$pid_file")" -gt "$(stat -c %Y "$swarm/worker")" ]; then
  echo '{}'
else
  cat "$swarm/docker-state.json"
fi
