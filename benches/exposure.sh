#!/usr/bin/env bash
# exposure.sh SWARMCTL replaces a follower of the lab that `make lab` left running in three ways, and
# compares the median seconds without tolerance, that is with fewer than three Reachable managers.
# ROUNDS sets the number of rounds; VERBOSE=1 shows each run's own output.
set -euo pipefail
# shellcheck source=benches/common.sh
. "$(dirname "$0")/common.sh"
export LC_ALL=C
swarmctl=$1
readonly rounds=${ROUNDS:-3} work_limit=1.25 script_limit=0.5

[[ $rounds =~ ^[1-9][0-9]*$ ]] || fail "ROUNDS is '$rounds'" 'set it to a whole number from 1'
hash curl jq || fail 'the sampler needs curl and jq' 'apt-get install curl jq'
[ -n "${LAB_NAME:-}" ] || fail 'this shell points at no lab' 'make lab && . target/lab/env'

scratch=$(mktemp -d)
sampler=
trap '[ -z "$sampler" ] || kill "$sampler" 2>/dev/null || true; rm -rf "$scratch"' EXIT
mkfifo "$scratch/answers"

node_id() { docker exec "$LAB_NAME-$1" docker info --format '{{.Swarm.NodeID}}'; }

last_manager() {
  docker exec "$LAB_NAME-manager-1" docker node ls --format '{{.ManagerStatus}} {{.Hostname}}' |
    awk -v status="$1" '$1 == status { last = $2 } END { print last }'
}

# Writes "TIME MEMBERS REACHABLE" 20 times a second. One curl and one jq serve the whole run, so
# sampling takes little from what it measures. An error for an answer counts as none Reachable.
start_sampler() {
  local pid
  pid=$(docker inspect --format '{{.State.Pid}}' "$LAB_NAME-$1")
  jq --unbuffered --raw-output '[arrays[].ManagerStatus.Reachability | values]
    | "\(now) \(length) \(map(select(. == "reachable")) | length)"' \
    <"$scratch/answers" >"$scratch/samples" &
  reader=$!
  curl --disable --silent --show-error --no-buffer --fail-early --rate 20/s \
    --unix-socket "/proc/$pid/root/run/docker.sock" 'http://docker/nodes?sample=[1-12000]' \
    >"$scratch/answers" &
  sampler=$!
}

stop_sampler() {
  kill "$sampler" || fail 'the sampler ended before the run did'
  sampler=
  wait "$reader"
}

by_script() { "$(dirname "$0")/runbook.sh" "$1" "$2"; }
by_no_stand_in() { by_stand_in "$1" "$2" --no-stand-in; }
by_stand_in() { "$swarmctl" replace "$1" --yes --skip-verify-run "${@:3}"; }

measure() {
  local way=$1 leader follower old status=0 exposed four count gap
  leader=$(last_manager Leader)
  follower=$(last_manager Reachable)
  old=$(node_id "$follower")
  start_sampler "$leader"
  sleep 0.5
  "by_$way" "$follower" "$leader" >"$scratch/output" 2>&1 || status=$?
  sleep 0.5
  if [ "${VERBOSE:-}" = 1 ] || ((status)); then cat "$scratch/output" >&2; fi
  ((status == 0)) || fail "$way exited with $status"
  stop_sampler
  [ "$(node_id "$follower")" != "$old" ] || fail "$way did not replace $follower"

  [ "$(sed -n '1p;$p' "$scratch/samples" | cut -d' ' -f2- | paste -sd' ')" = '3 3 3 3' ] ||
    fail "$way did not start and end with exactly three managers, all Reachable"
  # Each sample stands for the time until the next.
  read -r exposed four count gap < <(awk '
    NR > 1 {
      span = $1 - time
      if (reachable < 3) exposed += span
      if (members == 4 && reachable == 3) four += span
      if (span > gap) gap = span
    }
    { time = $1; members = $2; reachable = $3 }
    END { print exposed + 0, four + 0, NR, gap }' "$scratch/samples")
  echo "$exposed" >>"$scratch/$way"
  echo "$four" >>"$scratch/$way.four"
  printf 'round %d  %-11s  %5.2f s without tolerance (%d samples, longest gap %.2f s)\n' \
    "$round" "$way" "$exposed" "$count" "$gap" >&2
}

for ((round = 1; round <= rounds; round++)); do
  # The script leaves the secret stale, and the next run publishes it.
  measure script
  awk '/^(apply|join|promote) / { sum += $2 } END { print sum }' "$scratch/output" >>"$scratch/work"
  measure no_stand_in
  measure stand_in
done

row() { printf '%-24s %15.2f s %19.2f s\n' "$1" "$(median "$scratch/$2")" "$(median "$scratch/$2.four")"; }

printf '%-24s %17s %21s\n' "Medians of $rounds" 'Without tolerance' '3 of 4 Reachable'
row runbook.sh script
row 'swarmctl --no-stand-in' no_stand_in
row swarmctl stand_in

awk -v script="$(median "$scratch/script")" -v work="$(median "$scratch/work")" \
  -v without="$(median "$scratch/no_stand_in")" -v with="$(median "$scratch/stand_in")" \
  -v work_limit=$work_limit -v script_limit=$script_limit '
  function check(holds, text) { printf "%-6s  %s\n", holds ? "ok" : "FAILED", text; failed += !holds }
  BEGIN {
    print ""
    check(with == 0, sprintf("with a stand-in: %.2f s (limit 0)", with))
    check(without <= work_limit * work, sprintf("without / %.2f s of apply, join and promote in the script: %.2f (limit %s)", work, without / work, work_limit))
    check(without < script_limit * script, sprintf("without / the script: %.2f (under %s)", without / script, script_limit))
    exit failed > 0
  }'
