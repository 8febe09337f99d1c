# shellcheck shell=sh
# shellcheck disable=SC2154 # packages_common.sh sets the variables.

dnf_installed() {
  # It fails for a package that is not installed.
  known=$(rpm -q --qf '%{VERSION}-%{RELEASE}\n' "$1" 2>/dev/null) || return 0
  printf '%s\n' "$known" | tail -n 1
}

dnf_prepare() {
  dnf=$(command -v dnf || command -v dnf5)
  dnf_folder='' dnf_excludes='' dnf_kept=''
}

dnf_use_own_index() {
  dnf_folder=$work
}

# A repository that is down must not be skipped. Obsoleting would remove packages. With `best`, an
# update that needs something held back would stop all the others.
dnf_call() {
  [ -z "$dnf_folder" ] ||
    set -- "--setopt=cachedir=$dnf_folder/cache" "--setopt=system_cachedir=$dnf_folder/cache" \
      "--setopt=logdir=$dnf_folder" "$@"
  "$dnf" '--setopt=*.skip_if_unavailable=0' --setopt=obsoletes=0 --setopt=best=0 \
    ${dnf_excludes:+"--exclude=$dnf_excludes"} "$@"
}

dnf_refresh() {
  patiently dnf_call -y --refresh makecache
}

dnf_hold() {
  dnf_excludes="${dnf_excludes:+$dnf_excludes,}$1-$2.*"
}

dnf_upgrade() {
  dnf_call -y upgrade
}

# Only a transaction heeds every lock and dependency. Declining it exits with 1, as an error does.
# dnf4 breaks a long row, so the table is read word by word: name, architecture, version.
dnf_list() {
  : >"$work/updates"
  : >"$work/successors"
  ! dnf_call --assumeno upgrade >"$work/table" 2>"$work/errors" </dev/null || return 0
  awk -v successors="$work/successors" '/^[^ ]/ { is_new = /^(Installing|Upgrading|Downgrading)/; next }
    is_new { for (i = 1; i <= NF; i++) {
      is_arch = arch ~ /^(noarch|x86_64.*|i.86|aarch64|arm.*|ppc64.*|s390x|riscv64)$/
      if (is_arch && lead != "replacing" && $i ~ /-/) print new = name, $i
      if (arch == "replacing" && $i != new && index($i, new ".") != 1) print new >successors
      lead = name; name = arch; arch = $i
    } }' "$work/table" >"$work/updates"
  [ -s "$work/updates" ] || fail "dnf lists no transaction: $(cat "$work/errors")"
  # An upgrade of all takes a package that replaces another, whatever `obsoletes` says.
  [ -s "$work/successors" ] || return 0
  successors=$(sort -u "$work/successors")
  for successor in $successors; do
    case " $dnf_kept " in *" $successor "*) fail "dnf does not leave out $successor" ;; esac
    dnf_kept="$dnf_kept $successor" dnf_excludes="${dnf_excludes:+$dnf_excludes,}$successor"
  done
  dnf_list
}

dnf_remarks() {
  for successor in $dnf_kept; do echo "kept $successor"; done
}

dnf_finish_interrupted() {
  :
}
