#!/usr/bin/env bash
# index.sh FOLDER URL adds to a release's files those that point at them: the installer, the
# Homebrew formula and SHA256SUMS. URL is where the folder will be published.
set -euo pipefail
source=$(cd "$(dirname "$0")/.." && pwd) url=$2
cd "$1"

sed "s|^own_release=\$|own_release=$url|" "$source/workflows/install.sh" >install.sh

# archive_for BLOCK TARGET: prints the formula's block for one processor, if that archive is there.
archive_for() {
  for archive in swarmctl-*-"$2".tar.gz; do
    [ -e "$archive" ] || continue
    printf '    %s do\n      url "%s"\n      sha256 "%s"\n    end\n' \
      "$1" "$url/$archive" "$(sha256sum <"$archive" | cut -d ' ' -f 1)"
  done
}

version=$(sed -n 's/^version = "\(.*\)"/\1/p' "$source/Cargo.toml")
cat >swarmctl.rb <<END
class Swarmctl < Formula
  desc "Maintain a small Docker Swarm over SSH, without costing it its quorum"
  homepage "${url%/releases/*}"
  version "$version"
  license any_of: ["MIT", "Apache-2.0"]

  on_macos do
$(archive_for on_arm aarch64-apple-darwin && archive_for on_intel x86_64-apple-darwin)
  end

  on_linux do
$(archive_for on_arm aarch64-unknown-linux-gnu && archive_for on_intel x86_64-unknown-linux-gnu)
  end

  def install
    prefix.install "bin", "share"
  end

  test do
    assert_match version.to_s, shell_output("#{bin}/swarmctl --version")
  end
end
END
rm -f SHA256SUMS
sums=$(sha256sum -- *)
echo "$sums" >SHA256SUMS
