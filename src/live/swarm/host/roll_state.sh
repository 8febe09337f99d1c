# shellcheck shell=sh
# FOLDER: prints the command's state or its exit status, and then the end of its output.
if is_running "$1"; then
  echo running
elif [ -e "$1/command" ]; then
  if [ -e "$1/status" ]; then cat "$1/status"; else echo cut-short; fi
  [ ! -e "$1/output" ] || tail -c 4096 "$1/output"
else
  echo absent
fi
