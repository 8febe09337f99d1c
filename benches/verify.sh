#!/usr/bin/env bash
# verify.sh CI_CHECK times `ci-check verify` against ssh-keyscan on the managers of the lab
# that `make lab` left running. It fails if the ratio of the medians is above 0.5.
set -euo pipefail
# shellcheck source=benches/common.sh
. "$(dirname "$0")/common.sh"
ci_check=$1
readonly rounds=15 limit=0.5

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
lab secret >"$scratch/pins"
hosts=$(cut -d' ' -f1 "$scratch/pins" | paste -sd' ')

# sshd books a second for each bare handshake, and ssh-keyscan makes one per key type.
# The pauses let that run out, since a refused scan would look fast.
names=(verify keyscan keyscan-ed25519)
pauses=(1 5 1)
commands=(
  "'$ci_check' verify --known-hosts '$scratch/pins'"
  "ssh-keyscan $hosts"
  "ssh-keyscan -t ed25519 $hosts"
)

for ((round = 0; round < rounds; round++)); do
  for i in "${!names[@]}"; do
    time_once "$scratch/${names[i]}" "${commands[i]}" --output "$scratch/output"
    [ "$(grep -vc '^#' "$scratch/output")" = "$(wc -w <<<"$hosts")" ] ||
      fail "${names[i]} missed a host" 'wait a minute, or start afresh: make lab'
    sleep "${pauses[i]}"
  done
done

awk -v ours="$(median "$scratch/verify")" -v all="$(median "$scratch/keyscan")" \
  -v one="$(median "$scratch/keyscan-ed25519")" -v limit=$limit 'BEGIN {
  printf "ci-check verify         %6.1f ms\n", ours * 1000
  printf "ssh-keyscan             %6.1f ms  ratio %.2f (limit %s)\n", all * 1000, ours / all, limit
  printf "ssh-keyscan -t ed25519  %6.1f ms  ratio %.2f\n", one * 1000, ours / one
  exit ours / all > limit
}'
