# shellcheck shell=sh
# JOB KIB: runs rehearse_job.sh with no network, and with processes and mounts of its own. All of
# them end with the job, or after four minutes, so nothing is left however this ends.
exec 2>&1
need containerd dockerd ip tar timeout unshare
free=$(awk '/^MemAvailable:/ { print $2 }' /proc/meminfo)
[ "$free" -gt "$2" ] || fail "it has $free KiB of memory free, and the rehearsal needs $2"
# If memory runs out all the same, the rehearsal is what the kernel ends.
echo 1000 >/proc/self/oom_score_adj
root=$(data_root)
store=$(image_store)
timeout -s KILL 240 unshare --mount --net --pid --ipc --uts --fork --kill-child --mount-proc \
  sh -ec "$1" rehearsal "$root" "$store" || echo "the rehearsal ended with status $?"
