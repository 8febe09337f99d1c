# shellcheck shell=sh
# zstd|plain WHAT ARGUMENT...: prints an item, and writes nothing to the disk. WHAT is one of the
# functions below.
pack() {
  exact_tar --format=posix --sparse --no-unquote --blocking-factor=256 --warning=no-file-ignored -cf - "$@"
}

# still PATH: fails if a file changes meanwhile.
still() {
  path=$(readlink -m -- "$1")
  if [ -d "$path" ]; then pack -C "$path" .; else pack -C "${path%/*}/" "./${path##*/}"; fi
}

# changing PATH: its service has seen to it that files may change.
changing() {
  still "$1" || [ $? = 1 ]
}

# empty PATH: only the folder, with its owner and mode.
empty() {
  pack -C "$1/" --no-recursion . || [ $? = 1 ]
}

image() {
  engine save -- "$@"
}

# dump CONTAINER COMMAND...
dump() {
  engine exec -- "$@"
}

form=$1
shift
if [ "$form" = plain ]; then
  "$@"
else
  exec 3>&1
  verdict=$({ { "$@" 3>&- 4>&- && echo whole >&4; } | zstd -1 -q -c >&3; } 4>&1)
  [ "$verdict" = whole ]
fi
