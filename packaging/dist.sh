#!/usr/bin/env bash
# Builds the last commit into a release archive, laid out like /usr/local, and its SHA256SUMS.
set -euo pipefail
umask 022
cd "$(dirname "$0")/.."

target=${CARGO_TARGET_DIR:-$PWD/target}
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
prefix=$stage/prefix
share=$prefix/share
doc=$share/doc/swarmctl

git diff --quiet HEAD || echo 'warning: changes that are not committed are left out' >&2
PATH=$prefix/bin:$PATH cargo install --locked --git "file://$PWD" swarmctl ci-check \
  --root "$prefix" --target-dir "$target" --no-track

mkdir -p "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,swarmctl} "$doc"
for program in swarmctl ci-check; do
  "$prefix/bin/$program" man "$share/man/man1"
  "$prefix/bin/$program" completions bash >"$share/bash-completion/completions/$program"
  "$prefix/bin/$program" completions zsh >"$share/zsh/site-functions/_$program"
  "$prefix/bin/$program" completions fish >"$share/fish/vendor_completions.d/$program.fish"
done
git archive HEAD monitoring | tar -x -C "$share/swarmctl"
git archive HEAD README.md docs 'LICENSE-*' | tar -x -C "$doc"

# The libraries' licences ask that their notices go with the binaries.
host=$(rustc --print host-tuple)
linked=$(cargo tree --locked -p swarmctl -p ci-check --edges normal --prefix none)
cargo metadata --locked --format-version 1 --filter-platform "$host" |
  jq -r --arg linked "$linked" '
    ($linked | split("\n") | map(split(" ")[:2])) as $linked
    | .packages[] | select(.source and ([.name, "v" + .version] | IN($linked[])))
    | [.name + "-" + .version, .license, (.manifest_path | rtrimstr("/Cargo.toml"))] | @tsv' |
  while IFS=$'\t' read -r crate licence source; do
    mkdir -p "$doc/third-party/$crate"
    echo "$crate: $licence" >>"$doc/third-party/INDEX"
    find "$source" -maxdepth 1 \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' \) \
      -exec cp -RL -t "$doc/third-party/$crate" {} +
  done

version=$("$prefix/bin/swarmctl" --version)
name=${version/ /-}-$host
mv "$prefix" "$stage/$name"
rm -rf "$target/dist"
mkdir -p "$target/dist"
tar -czf "$target/dist/$name.tar.gz" -C "$stage" --sort=name --owner=0 --group=0 --numeric-owner \
  --mode=a+rX,go-w --mtime="@$(git log -1 --format=%ct)" "$name"
(cd "$target/dist" && sha256sum "$name.tar.gz" >SHA256SUMS)
echo "$target/dist/$name.tar.gz"
