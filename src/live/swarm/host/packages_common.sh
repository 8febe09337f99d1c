# shellcheck shell=sh
# Comes before the scripts that look for updates and install them. packages_apt.sh and
# packages_dnf.sh offer the same functions, each under the name of its tool.
umask 022
LC_ALL=C
export LC_ALL
engines='docker-ce docker-ee moby-engine docker.io docker-engine docker'
companions='docker-ce-cli docker-ce-rootless-extras docker-ee-cli docker-cli moby-cli containerd.io moby-containerd containerd'

# Sets `tool`, and `work` to a folder that lasts as long as this script. Returns 1 without a tool.
find_tool() {
  if [ -e /run/ostree-booted ]; then
    return 1
  elif command -v apt-get >/dev/null && [ -n "$(apt_installed dpkg)" ]; then
    tool=apt
  elif command -v dnf >/dev/null || command -v dnf5 >/dev/null; then
    tool=dnf
  else
    return 1
  fi
  work=$(mktemp -d /var/tmp/swarmctl-packages.XXXXXX) || fail "/var/tmp cannot be written"
  trap 'rm -rf "$work"' EXIT
  trap 'exit 1' HUP INT PIPE TERM
  # apt downloads as another user.
  chmod 755 "$work"
}

# patiently COMMAND...: runs it again while another program holds the packages' lock. What it said
# on stderr stays in $work/errors.
patiently() {
  tries=300
  while :; do
    status=0
    "$@" </dev/null 2>"$work/errors" || status=$?
    cat "$work/errors" >&2
    [ "$status" != 0 ] || return 0
    grep -Eq 'Could not get lock|locked by another process|transaction lock' "$work/errors" || return "$status"
    [ $((tries -= 1)) -gt 0 ] || fail "another program has held the packages' lock for 15 minutes"
    sleep 3
  done
}

# major VERSION: prints the first number after the epoch.
major() {
  upstream=${1#*:}
  number=${upstream%%[!0-9]*}
  number=${number#0}
  echo "${number:-0}"
}

# later_majors NUMBER: prints patterns for all greater numbers below 100. Each is both a glob and a
# regular expression, and has no hyphen, at which dnf would split it.
later_majors() {
  digits=0123456789 tens=$(($1 / 10)) ones=$(($1 % 10))
  [ "$ones" = 9 ] || echo "${tens#0}[${digits#*"$ones"}]"
  [ "$tens" -ge 9 ] || echo "[${digits#*"$tens"}][$digits]"
}

# Rules out later majors of each of Docker's packages, whenever the index comes to offer them. That
# lives in the options of our own calls, so nothing stays behind.
hold_docker() {
  for package in $engines $companions; do
    version=$("${tool}_installed" "$package")
    [ -n "$version" ] || continue
    later_majors "$(major "$version")" >"$work/patterns"
    while read -r pattern; do "${tool}_hold" "$package" "$pattern"; done <"$work/patterns"
  done
}

# Prints the NAME VERSION lines of $work/updates that are a new major of one of Docker's packages.
new_majors() {
  while read -r package offered; do
    case " $engines $companions " in *" $package "*) ;; *) continue ;; esac
    version=$("${tool}_installed" "$package")
    [ -z "$version" ] || [ "$(major "$offered")" -le "$(major "$version")" ] || echo "$package $offered"
  done <"$work/updates"
}

# settle_updates ALLOWS_MAJOR: lists what is to be installed in $work/updates, and what is held back
# in $work/held.
settle_updates() {
  : >"$work/held"
  "${tool}_list"
  [ "$1" = no ] || return 0
  new_majors >"$work/held"
  hold_docker
  [ -s "$work/held" ] || return 0
  "${tool}_list"
  slipped=$(new_majors)
  [ -z "$slipped" ] || fail "$tool does not hold back the new major version $slipped"
}
