# shellcheck shell=sh
# PATH...: prints each with its links resolved, then what is mounted, what should be, and the host's
# own names. A NUL ends each. A path that does not exist stands for itself.
PATH=$PATH:/usr/sbin:/sbin
for path; do
  # Entering a folder also sets off its automount.
  if cd -P -- "$path" 2>/dev/null; then
    path=$PWD
  elif [ -e "$path" ]; then
    path=$(readlink -f -- "$path")
  fi
  printf '%s\0' "$path"
done
cat /proc/mounts
printf '\0'
[ ! -e /etc/fstab ] || awk 1 /etc/fstab
# A mount unit is printed as a line of fstab. It may not be enabled.
for unit in /etc/systemd/system/*.mount; do
  [ ! -f "$unit" ] || [ ! -r "$unit" ] || awk -F = '
    { value = substr($0, length($1) + 2); gsub(/ /, "\\040", value); field[$1] = value }
    END { if (field["Type"] != "") print field["What"], field["Where"], field["Type"], "noauto" }' "$unit"
done
printf '\0'
uname -n
if command -v ip >/dev/null; then
  addresses=$(ip -o address)
  printf '%s\n' "$addresses" | awk '{ sub("/.*", "", $4); print $4 }'
else
  # Each of the host's IPv4 addresses stands on the line before its route.
  awk '/32 host LOCAL/ { print address } { address = $2 }' /proc/net/fib_trie
fi
