# shellcheck shell=sh
# Prints the node's key only if it is encrypted, so that a usable key never leaves the host.
key=$(data_root)/swarm/certificates/swarm-node.key
pem=
[ ! -e "$key" ] || pem=$(cat "$key")
case $pem in
  '') echo absent ;;
  *Proc-Type:*ENCRYPTED* | *'-----BEGIN ENCRYPTED'*) printf '%s\n' "$pem" ;;
  *swarmctl-unlocked:*) echo unlocked ;;
  *) echo plain ;;
esac
