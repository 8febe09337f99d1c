# shellcheck shell=sh
# shellcheck disable=SC2154 # reboot_common.sh sets the variable.
# BOOT_ID JOB: starts reboot_job.sh, unless the host has rebooted since it had that ID.
boot_id=$(cat /proc/sys/kernel/random/boot_id)
[ "$boot_id" = "$1" ] || exit 0
rm -f "$refusal"
detach "$2"
