#!/usr/bin/env bash
# lint.sh CI_CHECK times `ci-check lint` against actionlint and zizmor on generated workflows,
# and against itself on ten times the input. It fails if a ratio of medians misses its limit.
set -euo pipefail
# shellcheck source=benches/common.sh
. "$(dirname "$0")/common.sh"
ci_check=$(realpath "$1")
readonly rounds=9 files=50 jobs=50

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# job_pair N prints a build job and a deploy job, which holds one finding.
job_pair() {
  sed "s/@N@/$1/g; s/@PLANTED@/no/" <<'YAML'
  build-@N@:
    runs-on: ubuntu-latest
    strategy:
      matrix:
        node: [20, 22]
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: ${{ matrix.node }}
      - run: npm ci
      - name: Test and pack
        run: |
          npm test -- --project service-@N@
          npm run build
          tar -czf service-@N@.tgz dist
      - uses: actions/upload-artifact@v4
        with:
          name: service-@N@-${{ matrix.node }}
          path: service-@N@.tgz
  deploy-@N@:
    needs: build-@N@
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    environment: production
    env:
      HOST: service-@N@.example.com
    steps:
      - uses: actions/download-artifact@v5
        with:
          name: service-@N@-22
      - name: Set up SSH
        env:
          KEY: ${{ secrets.DEPLOY_KEY }}
          PINS: ${{ secrets.HOST_KEYS }}
        run: |
          mkdir -p ~/.ssh
          install -m 600 <(echo "$KEY") ~/.ssh/id_ed25519
          echo "$PINS" >> ~/.ssh/known_hosts
      - name: Deploy
        run: |
          rsync -az -e "ssh -o StrictHostKeyChecking=@PLANTED@" \
            service-@N@.tgz "deploy@$HOST:/srv/"
          ssh "deploy@$HOST" 'cd /srv && tar -xzf service-@N@.tgz && systemctl restart service-@N@'
          for attempt in 1 2 3; do
            curl -fsS "https://$HOST/health" && break
            sleep "$attempt"
          done
YAML
}

# repository NAME FILES PAIRS makes a repository of FILES workflows with PAIRS job pairs each.
repository() {
  mkdir -p "$1/.github/workflows"
  for file in $(seq "$2"); do
    {
      printf 'name: Release %s\non: [push]\npermissions:\n  contents: read\njobs:\n' "$file"
      for pair in $(seq "$3"); do job_pair "$file-$pair"; done
    } >"$1/.github/workflows/release-$file.yml"
  done
  git -C "$1" init -q
  git -C "$1" add .
  # A run that gave up early would look fast.
  found=$(cd "$1" && "$ci_check" lint --format json 2>/dev/null | grep -c '"rule": "strict-off"') || true
  [ "$found" = $(($2 * $3)) ] || fail "ci-check found $found of $(($2 * $3)) findings in $1" "cargo test -p ci-check"
}

repository files $files 1
repository files-x10 $((files * 10)) 1
repository large 1 $jobs
repository large-x10 1 $((jobs * 10))

# measure REPOSITORY TOOL EXIT_CODE COMMAND adds one run to the tool's times.
measure() {
  local code
  # Debian's hyperfine can ignore every exit code, but not a chosen one.
  (cd "$1" && time_once "$scratch/$1.$2" "$4" --ignore-failure --export-json "$scratch/run.json" 2>"$scratch/errors") ||
    fail "$2 failed in $1: $(cat "$scratch/errors")" "run it by hand: $4"
  code=$(jq '.results[0].exit_codes[0]' run.json)
  [ "$code" = "$3" ] || fail "$2 exited with $code in $1" "run it by hand: $4"
}

# The tools take turns, so that a busy moment slows them all.
for ((round = 0; round < rounds; round++)); do
  for input in files large; do
    measure $input ci-check 1 "'$ci_check' lint --format text"
    measure $input-x10 ci-check 1 "'$ci_check' lint --format text"
    measure $input actionlint 0 "actionlint -shellcheck= -pyflakes="
    measure $input zizmor 0 "zizmor --offline --no-exit-codes ."
  done
done

# compare LABEL TIMES OTHER_TIMES LIMIT
compare() {
  awk -v label="$1" -v one="$(median "$2")" -v other="$(median "$3")" -v limit="$4" 'BEGIN {
    missed = one / other > limit
    printf "  %-24s %7.1f ms / %7.1f ms = %6.3f (limit %s)%s\n", label, one * 1000, other * 1000, one / other, limit, missed ? " MISSED" : ""
    exit missed
  }' || status=1
}

status=0
echo "actionlint $(actionlint -version | sed -n 1p), $(zizmor --version), $(nproc) cores"
for input in files large; do
  workflows=("$input"/.github/workflows/*)
  echo "${#workflows[@]} workflow file(s), $(cat "${workflows[@]}" | wc -c) bytes"
  compare "ci-check / actionlint" $input.ci-check $input.actionlint 1
  compare "ci-check / zizmor" $input.ci-check $input.zizmor 0.1
  compare "ten times the input" $input-x10.ci-check $input.ci-check 12
done
exit $status
