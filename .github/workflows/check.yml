name: Check

on:
  push:
    branches: ["**"]
  pull_request:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions: {}

concurrency:
  group: check-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

env:
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  check:
    name: make check
    if: github.event_name == 'push' || github.event.pull_request.head.repo.fork
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    permissions:
      contents: read # to check out the repository
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false

      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt

      - name: Run the checks
        run: make check

  nightly:
    name: make ${{ matrix.target }}
    if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'
    strategy:
      fail-fast: false
      matrix:
        target: [test, test-slow, test-mesh]
    runs-on: ubuntu-24.04
    timeout-minutes: 180
    permissions:
      contents: read # to check out the repository
    env:
      MAKE_TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          persist-credentials: false
          fetch-depth: 0 # one test builds the released commit

      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt

      # The Makefile installs everything else. The lab's hosts are Debian, and debootstrap needs its keys.
      - name: Install micromamba and Debian's keys
        run: |
          "$CONDA/bin/conda" create --yes --quiet --prefix "$RUNNER_TEMP/micromamba" \
            --override-channels --channel conda-forge micromamba
          sudo ln -s "$RUNNER_TEMP/micromamba/bin/micromamba" /usr/local/bin/
          sudo apt-get update
          sudo apt-get install --yes debian-archive-keyring

      - name: Run the tests as root
        run: sudo --preserve-env=RUSTUP_TOOLCHAIN env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" make "$MAKE_TARGET"
