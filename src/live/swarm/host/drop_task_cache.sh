# shellcheck shell=sh
# Restarts Docker without its cache of tasks and its temporary files. It makes both again.
root=$(data_root)
# A lost connection must not end it halfway.
trap '' HUP PIPE
stop_docker || true
rm -rf "$root/swarm/worker/tasks.db" "$root"/swarm/raft/wal-v3-encrypted/*.tmp "${root:?}"/tmp/*
# The next look says why it does not start.
start_docker || true
