# shellcheck shell=sh
# FOLDER confirm|give-up: tells a running switch, and waits for it. Giving up leaves nothing behind.
rm -f "$1".given-*
[ -d "$1" ] || exit 0
touch "$1/$2"
exec 9<"$1"
await_lock 25 || fail 'the switch has not ended'
[ "$2" = give-up ] && [ ! -e "$1/done" ] || exit 0
# A reboot may have ended the switch half way.
[ ! -e "$1/switched" ] || [ -e "$1/went-back" ] || go_back "$1"
rm -rf "$1"
