#!/usr/bin/env bash
# verify.sh CI_CHECK times `ci-check verify` against ssh-keyscan on the managers of the lab
# that `make lab` left running. It fails if the ratio of the medians is above 0.5.
set -euo pipefail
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
    hyperfine --shell none --style none --runs 1 --command-name "${names[i]}" \
      --output "$scratch/output" --export-csv "$scratch/run.csv" "${commands[i]}"
    if [ "$(grep -vc '^#' "$scratch/output")" != "$(wc -w <<<"$hosts")" ]; then
      printf 'error: %s missed a host\nhint: wait a minute, or start afresh: make lab\n' "${names[i]}" >&2
      exit 2
    fi
    tail -n1 "$scratch/run.csv" | cut -d, -f2 >>"$scratch/${names[i]}"
    sleep "${pauses[i]}"
  done
done

median() { sort -g "$scratch/$1" | sed -n "$((rounds / 2 + 1))p"; }

awk -v ours="$(median verify)" -v all="$(median keyscan)" -v one="$(median keyscan-ed25519)" -v limit=$limit 'BEGIN {
  printf "ci-check verify         %6.1f ms\n", ours * 1000
  printf "ssh-keyscan             %6.1f ms  ratio %.2f (limit %s)\n", all * 1000, ours / all, limit
  printf "ssh-keyscan -t ed25519  %6.1f ms  ratio %.2f\n", one * 1000, ours / one
  exit ours / all > limit
}'
