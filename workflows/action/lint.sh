#!/usr/bin/env bash
# The action's lint command. action.yml sets the variables in capitals.
set -euo pipefail

arguments=(lint)
case $NO_EXCEPTIONS in
  [Tt][Rr][Uu][Ee]) arguments+=(--no-exceptions) ;;
  [Ff][Aa][Ll][Ss][Ee] | '') ;;
  *)
    echo '::error::The input "no-exceptions" must be true or false.'
    exit 2
    ;;
esac

arguments+=(--)
while IFS=$' \t\r' read -r path; do
  [ -z "$path" ] || arguments+=("$path")
done <<<"$PATHS"

exec "$(dirname "$0")/../ci-check.sh" "${arguments[@]}"
