#!/usr/bin/env bash
# Switches off one guard at a time, in a copy of the source. The simulation's checker must object.
# An argument is a regular expression for the mutants' names. With --patterns, nothing is built.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
CARGO_TARGET_DIR=$(realpath -m "${CARGO_TARGET_DIR:-$root/target}")
export CARGO_TARGET_DIR
# The copy is always in the same place, so that the compiler can reuse its last build.
copy=$CARGO_TARGET_DIR/mutants
rm -rf "$copy"
mkdir -p "$copy"
trap 'rm -rf "$copy"' EXIT
cd "$copy"
cp -R "$root/core" "$root/Cargo.toml" "$root/Cargo.lock" .
ln -s "$root/ci-check" "$root/pinned-ssh" "$root/src" "$root/tests" .
# Under another version it shares the compiled dependencies, and never overwrites the real build.
version=$(sed -n 's/^version = "\(.*\)"$/\1/p' Cargo.toml)
sed -i "s/^version.workspace = true\$/version = \"$version+mutants\"/" core/Cargo.toml
sed -i '1i #![allow(unused_parens)]' core/src/lib.rs
cat >>core/src/lib.rs <<'END'

static MUTANT: std::sync::LazyLock<Option<usize>> =
    std::sync::LazyLock::new(|| std::env::var("MUTANT").ok()?.parse().ok());
END

names=() violations=() sweeps=() stale=0

# Arguments: the guard's name, the violation expected, the file, the guard's text, and what takes
# its place. There GUARD stands for that text, and OFF is true only while this mutant runs.
mutant() {
  local name=$1 violation=$2 file=core/src/$3 guard=$4 instead=$5 source=
  if [ -f "$file" ]; then source=$(<"$file"); fi
  if [[ $source != *"$guard"* || $source == *"$guard"*"$guard"* ]]; then
    echo "error: for '$name', $file must hold this exactly once: $guard" >&2
    stale=1
    return
  fi
  instead=${instead//OFF/"(*crate::MUTANT == Some(${#names[@]}))"}
  printf '%s\n' "${source/"$guard"/"${instead//GUARD/"$guard"}"}" >"$file"
  names+=("$name") violations+=("$violation") sweeps+=("seeded_runs_of_$sweep")
}

# shellcheck source=tests/simulation/guards.sh
. "$root/tests/simulation/guards.sh"
if ((stale)); then
  echo "hint: update these mutants in tests/simulation/guards.sh" >&2
  exit 1
fi
if [ "${1-}" = --patterns ]; then exit; fi

program=$(cargo test --offline --workspace --test simulation --no-run \
  --message-format json-render-diagnostics |
  jq -r 'select(.target.name == "simulation") | .executable')

failed=0
for number in "${!names[@]}"; do
  name=${names[number]} violation="violation: ${violations[number]}" sweep=${sweeps[number]}
  [[ $name =~ ${1:-.} ]] || continue
  MUTANT=$number SIMULATION_VIOLATION=$violation "$program" "$sweep" >log 2>&1 || true
  if ! found=$(grep -m1 -E "^seed [0-9]+: $violation" log); then
    echo "error: without $name, the checker did not report this $violation" >&2
    echo "hint: make the model stage the case that this guard is for" >&2
    failed=1
    continue
  fi
  seed=${found%%:*}
  # Otherwise a patch that changes the code while its switch is off would pass for a result.
  if SIMULATION_SEED=${seed#seed } "$program" "$sweep" >log 2>&1; then
    echo "without $name: $found"
  else
    tail -n 30 log >&2
    echo "error: $seed fails with $name in place too" >&2
    echo "hint: run \`make check\`; if that passes, look in guards.sh for a patch that ignores OFF" >&2
    failed=1
  fi
done
exit "$failed"
