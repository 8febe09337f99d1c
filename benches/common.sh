# shellcheck shell=bash
# Shared by the benchmarks, which exit with 1 for a missed limit and 2 when they cannot measure.

# fail MESSAGE [HINT]
fail() {
  printf 'error: %s\nhint: %s\n' "$1" "${2:-start afresh: make lab}" >&2
  exit 2
}

# median FILE prints the median of one number per line.
median() {
  LC_ALL=C sort -g "$1" |
    LC_ALL=C awk '{ v[NR] = $1 } END { printf "%.9g\n", (v[int((NR + 1) / 2)] + v[int(NR / 2) + 1]) / 2 }'
}

# time_once FILE COMMAND [HYPERFINE_OPTION...] appends the seconds of one run to FILE.
time_once() {
  hyperfine --shell none --style none --runs 1 --command-name "${1##*/}" --export-csv "$1.csv" "${@:3}" "$2" &&
    tail -n1 "$1.csv" | cut -d, -f2 >>"$1"
}
