#!/usr/bin/env bash
# Builds the last commit for this machine: an archive that is laid out like /usr/local, and on
# Debian or Ubuntu a .deb. It prints the path of the archive.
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
PATH=$prefix/bin:$PATH cargo install --locked --profile shipped --git "file://$PWD" swarmctl ci-check \
  --root "$prefix" --target-dir "$target" --no-track

mkdir -p "$share"/{bash-completion/completions,zsh/site-functions,fish/vendor_completions.d,swarmctl} "$doc"
for program in swarmctl ci-check; do
  "$prefix/bin/$program" man "$share/man/man1"
  "$prefix/bin/$program" completions bash >"$share/bash-completion/completions/$program"
  "$prefix/bin/$program" completions zsh >"$share/zsh/site-functions/_$program"
  "$prefix/bin/$program" completions fish >"$share/fish/vendor_completions.d/$program.fish"
done
git archive HEAD monitoring balancers | tar -x -C "$share/swarmctl"
git archive HEAD README.md docs 'LICENSE-*' | tar -x -C "$doc"

host=$(rustc --print host-tuple)
packaging/notices.sh "$doc/third-party" "$host" swarmctl ci-check

version=$("$prefix/bin/swarmctl" --version)
name=${version/ /-}-$host
mv "$prefix" "$stage/$name"
rm -rf "$target/dist"
mkdir -p "$target/dist"
# macOS has GNU tar under another name.
"$(command -v gtar || echo tar)" -czf "$target/dist/$name.tar.gz" -C "$stage" --sort=name --owner=0 \
  --group=0 --numeric-owner --mode=a+rX,go-w --mtime="@$(git log -1 --format=%ct)" "$name"
! command -v dpkg-deb >/dev/null || packaging/deb.sh "$stage/$name" "${version#* }" "$target/dist" >&2
echo "$target/dist/$name.tar.gz"
