# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# Prints the free space and the size of the disk with the Swarm state, in MiB, and then the
# node's own certificate, which is the first in the file.
state=$(data_root)/swarm
disk_space "$state"
echo $((free_kib / 1024)) $((disk_kib / 1024))
sed '/^-----END/q' "$state/certificates/swarm-node.crt"
