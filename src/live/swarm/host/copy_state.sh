# shellcheck shell=sh
# FOLDER: prints the copy's state in one word, and after `failed` what the job said.
if is_running "$1"; then
  echo running
elif [ -e "$1/done" ]; then
  echo 'done'
elif [ -e "$1/manifest.json" ]; then
  echo failed
  [ ! -e "$1/log" ] || tail -n 10 "$1/log"
else
  echo absent
fi
