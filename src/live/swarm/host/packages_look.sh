# shellcheck shell=sh
# shellcheck disable=SC2154 # packages_common.sh sets the variables.
# ALLOWS_MAJOR: prints what an update would do. It refreshes an index of its own, and not the host's.
if ! find_tool; then
  echo unsupported
  exit
fi
"${tool}_prepare"
"${tool}_use_own_index"
"${tool}_refresh" >/dev/null || fail "the package index cannot be refreshed"
settle_updates "$1"
echo "count $(wc -l <"$work/updates")"
for package in $engines; do
  version=$("${tool}_installed" "$package")
  [ -n "$version" ] || continue
  awk -v name="$package" -v old="$version" '$1 == name { print "docker", old, $2; exit }' "$work/updates"
  break
done
sed 's/^/held /' "$work/held"
"${tool}_remarks"
