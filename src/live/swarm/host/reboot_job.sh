# shellcheck shell=sh
# shellcheck disable=SC2154 # reboot_common.sh sets the variable.
ask_for_reboot() {
  check_inhibitors
  if has_systemd; then systemctl reboot; else reboot; fi
}

# The pause lets reboot.sh's answer through.
sleep 0.1
said=$(LC_ALL=C && export LC_ALL && ask_for_reboot 2>&1) && exit
# Asking fails, too, on a host that is already going down.
case $said in *'in progress'*) exit ;; esac
if has_systemd && [ "$(systemctl is-system-running)" = stopping ]; then exit; fi
echo "${said:-it gave no reason}" | put "$refusal"
