#!/usr/bin/env bash
# quorum.sh SWARMCTL times `swarmctl quorum` in the lab that `make lab` left running. It fails if
# asking all three managers takes over half the time of one `ssh HOST docker node ls`, or if a
# silent host adds more than one deadline.
set -euo pipefail
swarmctl=$1
readonly rounds=21 silent_rounds=5 limit=0.5 deadline=5

scratch=$(mktemp -d)
frozen=
trap '[ -z "$frozen" ] || docker unpause "$frozen" >/dev/null; rm -rf "$scratch"' EXIT
lab secret >"$scratch/pins"
host=$(head -n1 "$scratch/pins" | cut -d' ' -f1)
ssh="ssh -F /dev/null -i '$LAB_DIR/operator_key' -oUserKnownHostsFile='$scratch/pins' -oStrictHostKeyChecking=yes"

# time_once NAME EXPECTED_TEXT COMMAND
time_once() {
  hyperfine --shell none --style none --runs 1 --ignore-failure --command-name "$1" \
    --output "$scratch/output" --export-csv "$scratch/run.csv" "$3" 2>/dev/null
  if ! grep -q "$2" "$scratch/output"; then
    cat "$scratch/output" >&2
    printf 'error: %s did not print "%s"\nhint: start afresh: make lab\n' "$1" "$2" >&2
    exit 2
  fi
  tail -n1 "$scratch/run.csv" | cut -d, -f2 >>"$scratch/$1"
}

median() { sort -g "$scratch/$1" | awk '{ times[NR] = $1 } END { print times[int(NR / 2) + 1] }'; }

# The first run fetches the pins from Terraform.
"$swarmctl" quorum --quiet
for ((round = 0; round < rounds; round++)); do
  time_once quorum '3 of 3' "'$swarmctl' quorum"
  time_once ssh Leader "$ssh root@$host docker node ls"
done

follower=$("$swarmctl" quorum --format json | jq -r '[.managers[] | select(.is_leader | not)][0].name')
frozen=$LAB_NAME-$follower
docker pause "$frozen" >/dev/null
for ((round = 0; round < silent_rounds; round++)); do
  time_once silent degraded "'$swarmctl' quorum"
done

awk -v ours="$(median quorum)" -v peer="$(median ssh)" -v silent="$(median silent)" \
  -v limit=$limit -v deadline=$deadline 'BEGIN {
  printf "ssh HOST docker node ls  %6.0f ms\n", peer * 1000
  printf "swarmctl quorum          %6.0f ms  ratio %.2f (limit %s)\n", ours * 1000, ours / peer, limit
  printf "with a silent manager    %6.0f ms  adds %.3f deadlines (limit 1.01)\n", silent * 1000, (silent - ours) / deadline
  exit ours / peer > limit || (silent - ours) / deadline > 1.01
}'
