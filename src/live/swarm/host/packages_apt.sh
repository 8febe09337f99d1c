# shellcheck shell=sh
# shellcheck disable=SC2154 # packages_common.sh sets the variables.

apt_installed() {
  # It fails for a package that it has never heard of.
  known=$(dpkg-query -W -f '${db:Status-Status} ${Version}\n' "$1" 2>/dev/null) || return 0
  printf '%s\n' "$known" | awk '$1 != "not-installed" && $1 != "config-files" { print $2; exit }'
}

apt_prepare() {
  export DEBIAN_FRONTEND=noninteractive APT_LISTCHANGES_FRONTEND=none APT_LISTBUGS_FRONTEND=none
  export UCF_FORCE_CONFFOLD=1 NEEDRESTART_MODE=a
  own_pins='' own_lists=''
  paths=$(apt-config shell own_pins Dir::Etc::Preferences/f own_lists Dir::State::Lists/d)
  eval "$paths"
  : >"$work/pins"
  [ ! -e "$own_pins" ] || cat "$own_pins" >"$work/pins"
  cat >"$work/apt.conf" <<END
Dir::Etc::Preferences "$work/pins";
APT::Update::Error-Mode "any";
APT::Get::AutomaticRemove "false";
DPkg::Use-Pty "false";
DPkg::Options { "--force-confdef"; "--force-confold"; };
END
}

# The copy saves most of the download. The hooks would write to the host.
apt_use_own_index() {
  mkdir -p "$work/lists/partial" "$work/cache/archives/partial"
  for list in "$own_lists"/*_*; do
    [ ! -f "$list" ] || cp -p "$list" "$work/lists"
  done
  cat >>"$work/apt.conf" <<END
Dir::State::Lists "$work/lists";
Dir::Cache "$work/cache";
Dir::Log "$work";
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
END
}

# An older apt ignores the error mode, and only warns.
apt_refresh() {
  patiently apt-get -c "$work/apt.conf" -q update &&
    ! grep -Eq 'Failed to fetch|index files failed' "$work/errors"
}

# Of the pins that match a version, the first counts.
apt_hold() {
  printf 'Package: %s\nPin: version /^([0-9]+:)?%s[^0-9:]/\nPin-Priority: -1\n\n' "$1" "$2" >"$work/pins.new"
  cat "$work/pins" >>"$work/pins.new"
  mv "$work/pins.new" "$work/pins"
}

# A new kernel is a new package, which a plain upgrade leaves out.
apt_upgrade() {
  apt-get -c "$work/apt.conf" -q -y --with-new-pkgs --fix-broken --no-remove "$@" upgrade
}

apt_list() {
  apt_upgrade --simulate >"$work/simulation" </dev/null
  sed -n 's/^Inst \([^ :]*\)[^(]*(\([^ ]*\) .*/\1 \2/p' "$work/simulation" >"$work/updates"
}

apt_remarks() {
  awk '/^[^ ]/ { is_kept = /kept back/; next } is_kept { for (i = 1; i <= NF; i++) print "kept", $i }' "$work/simulation"
  dpkg-query -W -f '${db:Status-Status}\n' >"$work/states"
  journal=$(ls /var/lib/dpkg/updates)
  if [ -n "$journal" ] || grep -Evq '^(installed|not-installed|config-files)$' "$work/states"; then
    echo interrupted
  fi
}

# What dpkg cannot configure for lack of another package, the upgrade mends or reports.
apt_finish_interrupted() {
  patiently dpkg --force-confdef --force-confold --configure -a || true
}
