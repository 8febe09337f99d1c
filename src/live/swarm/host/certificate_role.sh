# shellcheck shell=sh
# Prints the role in the node's own certificate, which is the first in the file.
need base64
file=$(data_root)/swarm/certificates/swarm-node.crt
certificate=$(sed -n '2,/^-----END/p' "$file")
words=$(echo "$certificate" | grep -v '^-' | base64 -d | tr -cd 'a-z-')
case $words in
  *swarm-worker*) echo swarm-worker ;;
  *swarm-manager*) echo swarm-manager ;;
  *) fail "$file names no role" ;;
esac
