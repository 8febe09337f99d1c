# Add to .gitlab-ci.yml, and fill in the two variables. See swarmctl's docs/ci.md.
ci-check:
  image: alpine:3.22
  variables:
    CI_CHECK_RELEASE: https://github.com/OWNER/swarmctl/releases/download/v0.2.0
    CI_CHECK_SHA256: the checksum of ci-check-linux-x86_64.tar.gz, from that release's SHA256SUMS
  before_script:
    # Git tells which ignored files are tracked all the same.
    - apk add --no-cache curl git
  script:
    - folder=$(mktemp -d)
    - curl -fsSL -o "$folder/archive" "$CI_CHECK_RELEASE/ci-check-linux-$(uname -m).tar.gz"
    - echo "$CI_CHECK_SHA256  $folder/archive" | sha256sum -c
    - tar -xzf "$folder/archive" -C "$folder" ci-check
    - '"$folder/ci-check" lint'
