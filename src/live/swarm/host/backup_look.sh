# shellcheck shell=sh
# shellcheck disable=SC2154 # data_common.sh sets the variables.
# measure|glance PATH...: prints whether zstd is here, and the machine's ID. For each path it then
# prints `folder` or `file` with its identity and its KiB, or else `other`. A glance gives 0 KiB.
has_zstd=no machine=
! command -v zstd >/dev/null || has_zstd=yes
[ ! -e /etc/machine-id ] || machine=$(cat /etc/machine-id)
echo "$has_zstd ${machine:--}"
how=$1
shift
for path; do
  path=$(readlink -m -- "$path")
  if [ -d "$path" ]; then form=folder; elif [ -f "$path" ]; then form='file'; else echo other && continue; fi
  size=0
  # A running service may delete a file that du has listed, and du still prints the total of the rest.
  [ "$how" = glance ] || size=$(du -sk -- "$path" 2>/dev/null) || [ -n "$size" ] || fail "cannot measure $path"
  echo "$form $(identity "$path") ${size%%[!0-9]*}"
done
