# shellcheck shell=sh
# PATH...: prints a line for each path: `absent`, `empty`, `files` with a checksum of the names
# and contents, or `unknown` if it cannot be read or has more than 256 MiB. Owners and times are left
# out, since they differ between copies that were made by hand.
export LC_ALL=C
need du find readlink sha256sum sort timeout
# Every node is read at each look, so a larger path is not compared, and counts as the only copy.
most=262144

listing() {
  if [ -f "$1" ]; then
    sha256sum <"$1"
  elif [ -d "$1" ]; then
    # shellcheck disable=SC2016 # The inner shell expands them.
    cd "$1" && find . -type f -exec sha256sum {} + &&
      find . -type l -exec sh -ec 'for link; do printf "%s to " "$link"; readlink "$link"; done' sh {} +
  fi
}

for path; do
  if [ -d "$path" ]; then whole=$path/.; else whole=$(readlink -f -- "$path") || whole=$path; fi
  if [ ! -e "$path" ] && [ "$(id -u)" = 0 ]; then
    echo absent
  elif ! size=$(timeout 5 du -sk -- "$whole") || [ "${size%%[!0-9]*}" -gt "$most" ] ||
    ! listed=$(listing "$path"); then
    echo unknown
  elif [ -z "$listed" ]; then
    echo empty
  else
    echo "files $(printf '%s\n' "$listed" | sort | sha256sum)"
  fi
done
