# shellcheck shell=sh
# shellcheck disable=SC2154 # restore_common.sh sets the variables.
# Prints `restored`, `staged`, `vacant`, or `occupied` with the identity of what is there.
if is_restored "$id" "$place"; then
  echo restored
elif [ -e "$staged/whole" ]; then
  echo staged
elif holds_data; then
  echo "occupied $(identity "$place")"
else
  echo vacant
fi
