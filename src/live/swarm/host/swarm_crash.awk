# Reads dockerd's log, and prints its last words if they blame its Swarm state.

# After these the state is intact, and setting it aside would cure nothing.
function blames_host(words) {
  return words ~ /incompatible with swarm mode|could not find local IP|address already in use/ ||
    words ~ /no space left|quota exceeded|read-only file system|too many open files/ ||
    words ~ /out of memory|cannot allocate memory/
}

/API listen on/ { why = panic = "" }
/^(panic|fatal error):/ { panic = $0 }
panic && /swarmkit.*raft|etcd/ { why = panic }
# The second wording is that of Docker 28.0.2 and later.
match($0, /(Error starting|failed to start) cluster component: /) {
  why = substr($0, RSTART + RLENGTH)
  sub(/"$/, "", why)
  panic = ""
}
END { if (why && !blames_host(why)) print why }
