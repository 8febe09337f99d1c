# shellcheck shell=sh
# Prints the Swarm state as a tar.gz, without what Docker makes again. tar exits 1 if a file grows.
root=$(data_root)
cd "$root" || exit
{ tar -ch --exclude swarm/worker --exclude '*.tmp' swarm || [ $? = 1 ] || exit; } | gzip -1
