#!/usr/bin/env bash
# The action's verify command. action.yml sets the variables in capitals.
set -euo pipefail
umask 077

mkdir -p "$RUNNER_TEMP/ci-check"
folder=$(mktemp -d "$RUNNER_TEMP/ci-check/XXXXXX")
trap 'rm -rf "$folder"' EXIT

arguments=(verify --known-hosts-env KNOWN_HOSTS)
arguments+=(--write-known-hosts "$folder/known_hosts" --write-ssh-config "$folder/config")
[ -z "$LOGIN_USER" ] || arguments+=("--user=$LOGIN_USER")
[ -z "$JUMP" ] || arguments+=("--jump=$JUMP")
[ -z "$MIN_REACHABLE" ] || arguments+=("--min-reachable=$MIN_REACHABLE")
[ -z "$TIMEOUT" ] || arguments+=("--timeout=$TIMEOUT")

if [ -n "$PRIVATE_KEY" ]; then
  # ssh rejects a pasted key with a BOM, CRLF, stray spaces or no final newline.
  printf '%s\n' "${PRIVATE_KEY#$'\xef\xbb\xbf'}" |
    sed 's/^[[:space:]]*//; s/[[:space:]]*$//; /^$/d' >"$folder/key"
  arguments+=(--identity "$folder/key")
elif [ -n "$LOGIN_USER" ]; then
  echo '::error::The input "private-key" is empty, so the login cannot be proved.'
  echo "hint: check the secret's name and the job's environment; runs from forks and Dependabot get no secrets" >&2
  exit 2
fi
unset PRIVATE_KEY

# Split without globbing: [host]:port looks like a pattern.
set -f
IFS=$', \t\r\n'
arguments+=(--)
for host in $HOSTS; do
  [ -z "$host" ] || arguments+=("$host")
done
"$PROGRAM" "${arguments[@]}"

# Wrappers leave ~/.ssh alone, which a self-hosted runner shares between jobs.
# rsync, git and docker find ssh on PATH.
mkdir "$folder/bin"
for tool in ssh scp sftp; do
  real=$(command -v "$tool") || continue
  printf '#!/usr/bin/env bash\nexec %q -F %q "$@"\n' "$real" "$folder/config" >"$folder/bin/$tool"
  chmod u+x "$folder/bin/$tool"
done
echo "$folder/bin" >>"$GITHUB_PATH"

verified=$(awk '$1 == "Match" && $3 != "ci-check-jump" { print $3 }' "$folder/config" | paste -sd ' ' -)
{
  echo "hosts=$verified"
  echo "ssh-config=$folder/config"
  echo "known-hosts-file=$folder/known_hosts"
} >>"$GITHUB_OUTPUT"
trap - EXIT
