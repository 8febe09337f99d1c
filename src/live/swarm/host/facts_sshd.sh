# shellcheck shell=sh
# shellcheck disable=SC2154 # common.sh and sshd.sh set the variables.
# Whether sshd would start again, and with which settings for this login.

# Fails unless this script came through OpenSSH. Sets `connection`, which sudo does not pass on.
find_connection() {
  connection=${SSH_CONNECTION:-} pid=$$
  while [ "${pid:-0}" -gt 1 ]; do
    read -r name <"/proc/$pid/comm" || return 1
    case $name in sshd*) return 0 ;; esac
    [ -n "$connection" ] || connection=$(tr '\0' '\n' <"/proc/$pid/environ" | sed -n 's/^SSH_CONNECTION=//p')
    pid=$(sed -n 's/^PPid:[[:space:]]*//p' "/proc/$pid/status")
  done
  return 1
}

tell_sshd_unit() {
  units='ssh.socket sshd.socket ssh.service sshd.service'
  for candidate in $units; do
    if ! is_masked "$candidate" && is_enabled "$candidate"; then return; fi
  done
  for candidate in $units; do
    if systemctl is-active --quiet "$candidate"; then
      if is_masked "$candidate"; then
        say sshd-error "systemd has masked $candidate"
      else
        starts_at_boot "$candidate" || say disabled "$candidate"
      fi
      return
    fi
  done
}

# Only an edit that the running sshd has not read can refuse a login that works today.
tell_sshd_edit() {
  edited=$( (find_sshd && find_edit && printf %s "$edited") 2>/dev/null) || return 0
  [ -n "$edited" ] && [ -n "$connection" ] || return 0
  read -r client _ address port <<END
$connection
END
  user=${SUDO_USER:-root}
  settings=$(ask_sshd -T -C "user=$user,host=$client,addr=$client,laddr=$address,lport=$port") ||
    fail "sshd does not tell its settings"
  say sshd-edit "$edited"
  say sshd-settings "$settings"
  say sshd-login "$user $(id -Gn "$user")"
  find_sshd
  case " $words" in *' -p'* | *' -o'*) return ;; esac
  if has_systemd && systemctl is-active --quiet ssh.socket; then return; fi
  say sshd-listener "$address $port"
}

if find_connection 2>/dev/null && command -v sshd >/dev/null; then
  ! has_systemd || tell_sshd_unit
  # Without a running sshd, the search fails on a broken config, which the test below reports.
  sshd_flags=$( (find_sshd && printf %s "$sshd_flags") 2>/dev/null) || sshd_flags=
  if said=$(ask_sshd -t 2>&1); then
    tell_sshd_edit
  else
    # Its unit makes that folder.
    case $said in *'privilege separation directory'*) ;; *) say sshd-error "$said" ;; esac
  fi
fi
