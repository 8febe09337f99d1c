# shellcheck shell=sh
# FOLDER SECONDS: gives sshd the new keys, and the old ones again unless it is told in time that they work.
folder=$1
exec >"$folder/log" 2>&1
find_sshd
trap 'set +e; go_back "$folder"' EXIT
trap 'fail "a signal ended the switch"' HUP INT TERM
install_keys "$folder" new
ask_sshd -t
reload_sshd || fail 'sshd could not be reloaded'
put "$folder/unconfirmed" </dev/null
for _ in $(seq $(($2 * 5))); do
  if [ -e "$folder/confirm" ] || [ -e "$folder/give-up" ]; then break; fi
  sleep 0.2
done
[ -e "$folder/confirm" ] || fail "no login under the new keys was confirmed within $2 s"
put "$folder/done" </dev/null
trap - EXIT
rm -f "$folder"/*.old "$folder"/*.new
