# shellcheck shell=bash
# Shared by each of this user's checkouts. src/engine.rs and the Makefile choose the same folder.
home=/var/cache/swarmctl-lab
[ "$EUID" = 0 ] || home=$HOME/.cache/swarmctl-lab
PATH=$PATH:/usr/sbin:/sbin:$home/tools/bin

say() { echo "lab: $*" >&2; }

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

has() { command -v "$1" >/dev/null; }

# lacking COMMAND:PACKAGE... prints the packages whose command is absent.
lacking() {
  for pair; do has "${pair%:*}" || echo "${pair#*:}"; done
}

digest() { sha256sum | cut -c1-12; }

# pack FOLDER prints an archive of a host's files, which is the same in every checkout.
pack() {
  tar -C "$1" --sort=name --mtime=@0 --owner=0 --group=0 --numeric-owner --mode=u=rwX,go=rX -c etc usr
}

# Prints the mirror from which apt takes Debian itself. It prints nothing if there is none.
mirror() {
  has apt-get || return 0
  # shellcheck disable=SC2016 # This is apt's syntax.
  apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | grep -E '^https?://' | sed -n 1p
}

in_debian() { apt-cache show "$1" 2>/dev/null | grep '^Version' >/dev/null; }

apt_install() {
  if [ "$EUID" != 0 ] || ! has apt-get; then
    fail "these packages are missing: $*" \
      "install them, then run this again; on Debian: sudo apt-get install $*"
  fi
  say "installing from Debian: $*"
  apt-get update -qq
  # A service that this starts must not inherit the lock.
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "$@" >&2 9>&-
}

# conda_install FOLDER PACKAGE...
conda_install() {
  local folder=$1 verb=create
  shift
  if ! has micromamba && [ "$EUID" = 0 ] && in_debian micromamba; then apt_install micromamba; fi
  has micromamba ||
    fail "cannot install $*: micromamba is missing" \
      "install those yourself, or put micromamba (from the Mamba project) on PATH; then run this again"
  say "installing from conda-forge into $folder: $*"
  if [ -d "$folder/conda-meta" ]; then verb=install; fi
  micromamba "$verb" -q -y -p "$folder" -c conda-forge "$@" >&2
}

one_install_at_a_time() {
  mkdir -p "$home"
  exec 9>"$home/install.lock"
  flock 9
}

# logged FILE MESSAGE COMMAND... writes the command's output to the file, and fails if it does.
logged() {
  # In the background, since a failure inside a condition would not end a function.
  "${@:3}" >"$1" 2>&1 &
  wait $! || fail "$2" "read $1"
}
