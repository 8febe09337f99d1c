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

# add_lines PREFIX TEXT
add_lines() {
  while read -r line; do
    [ -z "$line" ] || arguments+=("$1$line")
  done <<<"${2//$'\r'/}"
}
add_lines --exclude= "$EXCLUDE"
arguments+=(--)
add_lines '' "$PATHS"

exec "$PROGRAM" "${arguments[@]}"
