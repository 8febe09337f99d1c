# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh sets the variables.
# list|delete all|set-aside: the copies of Swarm state and of keys that operations have left here.
verb=$1
root=$(data_root)

each() {
  for path; do
    [ -e "$path" ] || continue
    if [ "$verb" = delete ]; then rm -rf "$path"; else printf '%s\n' "$path"; fi
  done
}

each "$root/swarm.set-aside" "$root"/swarm.set-aside.[0-9]*-*[0-9] "$root/swarm.before-restore"
[ "$2" = all ] || exit 0
each "$home"/copy-* "$home"/restore.tar.gz* "$root/swarm.staged"
each "$root/swarm/certificates/swarm-node.key.new" "$home"/keys-*.given-* /etc/ssh/*_key.swarmctl
for folder in "$home"/keys-*; do
  if [ ! -d "$folder" ] || is_running "$folder"; then
    continue
  elif [ -e "$folder/done" ]; then
    each "$folder"/*.old "$folder"/*.new
  # A switch that a reboot has cut in two needs the old keys to go back.
  elif [ -e "$folder/went-back" ] || [ ! -e "$folder/switched" ]; then
    each "$folder"
  fi
done
