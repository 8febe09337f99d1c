# shellcheck shell=sh
# [COMMAND...]: prints yes, no, or why that cannot be told.

# judge YES NO COMMAND...: goes by its exit status.
judge() {
  yes=$1 no=$2 status=0
  shift 2
  said=$("$@" 2>&1 >/dev/null </dev/null) || status=$?
  case $status in
    "$yes") echo yes ;;
    "$no") echo no ;;
    *) echo "$1 has exited with status $status${said:+: $said}" ;;
  esac
}

# Red Hat's tools exit with 1 for a yes and for their own errors, such as a missing plugin.
ask_red_hat() {
  status=0
  said=$(LC_ALL=C "$@" 2>&1 </dev/null) || status=$?
  case $status:$said in
    0:*) echo no ;;
    1: | 1:*'Reboot is required'*) echo yes ;;
    *) echo "$* has exited with status $status: $said" ;;
  esac
}

# Plain Debian marks no reboot as required, even for a new kernel.
ask_debian() {
  booted=$(awk '$1 == "btime" { print $2 }' /proc/stat)
  answer=no
  for kernel in /boot/vmlinu[xz]-*; do
    [ -e "$kernel" ] || continue
    installed=$(stat -c %Z "$kernel")
    [ "$installed" -le "$booted" ] || answer=yes
  done
  echo "$answer"
}

if [ $# != 0 ]; then
  judge 0 1 "$@"
elif [ -e /run/reboot-required ] || [ -e /var/run/reboot-required ] || [ -e /run/reboot-needed ]; then
  echo yes
elif command -v dnf5 >/dev/null; then
  ask_red_hat dnf5 needs-restarting
elif command -v needs-restarting >/dev/null; then
  ask_red_hat needs-restarting -r
elif command -v dnf >/dev/null; then
  ask_red_hat dnf needs-restarting -r
elif command -v zypper >/dev/null; then
  judge 102 0 zypper needs-rebooting
elif command -v dpkg >/dev/null; then
  ask_debian
else
  echo 'it is no Debian or Ubuntu, and has neither dnf nor zypper'
fi
