#!/usr/bin/env bash
# health.sh SWARMCTL times `swarmctl health` in the lab that `make lab LAYOUT=mesh` left running. It
# fails if that takes over half the time of probes.sh, or if ten times the services make one of
# the commands in `scaled` over twelve times as slow.
set -euo pipefail
# shellcheck source=benches/common.sh
. "$(dirname "$0")/common.sh"
swarmctl=$1
readonly rounds=3 limit=0.5 growth_limit=12
# Each command, with a word that its report must have.
declare -rA scaled=([health]=OK [risks]=DEPLOYS)

scratch=$(mktemp -d)
on_manager() { ssh -n -F "$LAB_DIR/ssh_config" -o SetEnv=LAB_QUIET=yes manager-1 "$1"; }
trap 'on_manager "docker service ls -q --filter name=bench_ | xargs -r docker service rm" >/dev/null; rm -rf "$scratch"' EXIT

# The script may keep its connections open, from one round to the next too. swarmctl logs in each time.
printf 'ControlMaster auto\nControlPath %s/%%n\nControlPersist 30\nInclude %s\n' "$scratch" "$LAB_DIR/ssh_config" >"$scratch/ssh_config"

# measure NAME EXPECTED_TEXT COMMAND
measure() {
  time_once "$scratch/$1" "$3" --ignore-failure --output "$scratch/output" 2>/dev/null
  if ! grep -q "$2" "$scratch/output"; then
    cat "$scratch/output" >&2
    fail "$1 did not print \"$2\"" "run it by itself, to see its errors: $3"
  fi
}

# measure_scaled SIZE
measure_scaled() {
  for command in "${!scaled[@]}"; do
    measure "$command-$1" "${scaled[$command]}" "'$swarmctl' $command"
  done
}

# report WHAT NAME BASE LIMIT
report() {
  awk -v what="$1" -v time="$(median "$scratch/$2")" -v base="$(median "$scratch/$3")" -v limit="$4" 'BEGIN {
    printf "%-44s %6.2f s against %6.2f s  ratio %.2f (limit %s)\n", what, time, base, time / base, limit
    exit time / base > limit
  }' || status=1
}

for ((round = 0; round < rounds; round++)); do
  measure script passed "'$(dirname "$0")/probes.sh' '$scratch/ssh_config' manager-1"
  measure_scaled few
done

few=$(on_manager 'docker service ls -q | wc -l')
on_manager "for number in \$(seq $((few * 9))); do
  docker service create --detach --no-resolve-image --name bench_\$number --network shop_default --stop-grace-period 1s \
    --label com.docker.stack.namespace=bench --publish \$((9000 + number)):8080 app:1 /bin/busybox httpd -f -p 8080
done" >/dev/null
"$swarmctl" health --quiet --wait bench >&2 || fail 'the further services did not come up'
for ((round = 0; round < rounds; round++)); do
  measure_scaled many
done

status=0
report 'health, against the script' health-few script $limit
for command in "${!scaled[@]}"; do
  report "$command with $((few * 10)) services, against $few" "$command-many" "$command-few" $growth_limit
done
exit $status
