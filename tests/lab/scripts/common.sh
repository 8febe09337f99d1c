# shellcheck shell=bash
# Shared by every checkout on the machine. src/engine.rs names the same folder.
home=/var/cache/swarmctl-lab
PATH=$PATH:/usr/sbin:/sbin:$home/tools/bin

say() { echo "lab: $*" >&2; }

fail() {
  printf 'error: %s\nhint: %s\n' "$1" "$2" >&2
  exit 1
}

# conda_install FOLDER PACKAGE...
conda_install() {
  local folder=$1 verb=create
  shift
  command -v micromamba >/dev/null ||
    fail "cannot install $*: micromamba is missing" \
      "put micromamba (from the Mamba project) on PATH, then run this again"
  say "installing from conda-forge into $folder: $*"
  if [ -d "$folder/conda-meta" ]; then verb=install; fi
  micromamba "$verb" -q -y -p "$folder" -c conda-forge "$@" >&2
}
