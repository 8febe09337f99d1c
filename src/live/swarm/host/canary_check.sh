# shellcheck shell=sh
# [FILE SUM DEVICE BLOCK]...: fails unless each canary is gone, and then prints `gone`. The last two
# may be empty.
need dd od sha256sum tr
sync
while [ $# -gt 0 ]; do
  if [ -e "$1" ]; then
    # The cache can outlive what a wipe of the device has destroyed.
    seen=$(peek "$1" 0 iflag=direct)
    [ -n "$seen" ] || seen=$(peek "$1" 0)
    [ "$seen" != "$2" ] || fail "the canary $1 is still there"
    [ -n "$seen$3" ] || [ ! -s "$1" ] || fail "the canary $1 is still there, and cannot be read"
  fi
  if [ -n "$3" ]; then
    seen=$(peek "$3" "$4" iflag=direct)
    [ -n "$seen" ] || fail "$3 can no longer be read"
    [ "$seen" != "$2" ] || fail "the canary $1 is gone, but its bytes are still on $3"
  fi
  shift 4
done
echo gone
