name: Release

on:
  push:
    tags: ["v*"]

permissions: {}

concurrency:
  group: release-${{ github.ref }}

jobs:
  release:
    name: Release
    # An old glibc, so that the binaries also run on Debian 12.
    runs-on: ubuntu-22.04
    timeout-minutes: 45
    permissions:
      contents: write # to create the release
    env:
      RUSTUP_TOOLCHAIN: "1.95"
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
          fetch-depth: 0 # cargo clones this checkout

      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal

      - name: Compare the tag with the version
        run: |
          package=$(cargo pkgid swarmctl)
          if [ "v${package##*[#@]}" != "$GITHUB_REF_NAME" ]; then
            echo "error: the tag is not v${package##*[#@]}, the version in Cargo.toml" >&2
            exit 1
          fi

      - name: Build the archive
        run: packaging/dist.sh

      - name: Publish it
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" target/dist/* --verify-tag --generate-notes
