# shellcheck shell=sh
# KIND NAME: prints the KiB that the item takes.
path=$(locate "$1" "$2")
# A running service may delete a file that du has listed, and du still prints the total of the rest.
size=$(du -sk -- "$path") || [ -n "$size" ] || fail "cannot measure $path"
echo "${size%%[!0-9]*}"
