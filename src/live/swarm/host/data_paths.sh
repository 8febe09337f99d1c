# shellcheck shell=sh
# PATTERN...: for each match that is a file, or a folder with something in it, prints the pattern's
# index, `data` and the path. Where this user may not look, it prints `hidden` instead.
is_closed() { [ -d "$1" ] && { [ ! -r "$1" ] || [ ! -x "$1" ]; }; }
# For any user but root, its target may be in a closed folder.
is_blind_link() { [ -L "$1" ] && [ ! -e "$1" ] && [ "$(id -u)" != 0 ]; }

IFS=
index=0
for pattern; do
  # A template may stand for a folder that is closed, and then the whole pattern matches nothing.
  above=$pattern
  while above=${above%/*} && [ -n "$above" ]; do
    for path in $above; do
      case $pattern in *'*'*) is_closed "$path" && printf '%s hidden %s\0' "$index" "$path" ;; esac
    done
  done
  for path in $pattern; do
    nearest=$path
    until [ -e "$nearest/" ] || [ -z "$nearest" ] || is_blind_link "$nearest"; do
      nearest=${nearest%/*}
    done
    if [ -f "$path" ]; then
      printf '%s data %s\0' "$index" "$path"
    elif [ ! -r "$nearest/" ] || [ ! -x "$nearest/" ]; then
      printf '%s hidden %s\0' "$index" "$path"
    elif [ -d "$path" ]; then
      entry=$(find "$path/" -mindepth 1 -maxdepth 1 -print -quit)
      [ -z "$entry" ] || printf '%s data %s\0' "$index" "$path"
    fi
  done
  index=$((index + 1))
done
