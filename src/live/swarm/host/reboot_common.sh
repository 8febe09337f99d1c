# shellcheck shell=sh
# Comes before the scripts that reboot. The host's reason for refusing stays here until it boots.
# shellcheck disable=SC2034 # They read it.
refusal=/run/swarmctl-reboot-refused

# From systemd 257, root too must obey a program that blocks the shutdown.
check_inhibitors() {
  has_systemd || return 0
  version=$(systemctl --version) || fail "systemd does not tell its version"
  version=${version#* }
  [ "${version%%[!0-9]*}" -ge 257 ] || return 0
  # Without logind there are none.
  holders=$(systemd-inhibit --list --no-legend --no-pager 2>/dev/null) || return 0
  holders=$(printf '%s\n' "$holders" | awk '$NF == "block" && /[ :]shutdown[ :]/ { NF--; print }')
  [ -z "$holders" ] || fail "a program blocks the shutdown: $holders"
}
