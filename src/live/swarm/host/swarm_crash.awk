# Reads dockerd's log, and prints its last words if they blame its Swarm state.

# After these the state is intact, and setting it aside would cure nothing.
function blames_host(words) {
  return words ~ /incompatible with swarm mode|could not find local IP|address already in use/ ||
    words ~ /no space left|quota exceeded|read-only file system|too many open files/ ||
    words ~ /out of memory|cannot allocate memory/
}

/API listen on/ { why = panic = "" }
# Go prints only the address of a value that is neither text nor an error. The log has the words.
/^(panic|fatal error):/ { panic = /^panic: \(/ && previous ? previous : $0; is_in_bolt = 0 }
NF { previous = $0 }
# The task cache is the only file of Swarm's that bbolt keeps, whose package is named after etcd too.
panic && /bbolt|boltdb/ { is_in_bolt = 1; next }
panic && is_in_bolt && /swarmkit.*(agent|node)/ { why = "swarm/worker/tasks.db: " panic; panic = "" }
panic && /swarmkit.*raft|etcd/ { why = panic }
# The first stack is that of the crash.
panic && /^created by / { panic = "" }
# The second wording is that of Docker 28.0.2 and later.
match($0, /(Error starting|failed to start) cluster component: /) {
  why = substr($0, RSTART + RLENGTH)
  sub(/"$/, "", why)
  panic = ""
}
END { if (why && !blames_host(why)) print why }
