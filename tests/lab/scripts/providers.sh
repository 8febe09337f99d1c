#!/usr/bin/env bash
# Prints the path of a CLI configuration that gives terraform and tofu the lab's providers from
# a local mirror, so that no lab downloads anything. Fills the mirror on first use.
set -euo pipefail
# shellcheck source=tests/lab/scripts/common.sh
. "$(dirname "$0")/common.sh"
fixture=$(dirname "$0")/../../../terraform-fixtures/lab
mirror=$home/launchers
config=$home/launchers.tfrc
conda=$home/providers

from_registry() {
  local program=terraform
  has terraform || program=tofu
  say "fetching providers from the registry of $program"
  rm -rf "$home/download"
  cp -rL "$fixture" "$home/download"
  CHECKPOINT_DISABLE=1 TF_CLI_CONFIG_FILE=/dev/null timeout 180 \
    "$program" -chdir="$home/download" init -input=false >"$home/providers.log" 2>&1 || return
  found=$home/download/.terraform/providers
}

from_conda() {
  [ -d "$conda/plugins" ] || conda_install "$conda" terraform-provider-{docker,random,tls}
  found=$conda/plugins
}

# At each command, Terraform hashes all that it has installed. A launcher spares it 160 MB of that.
write_launcher() {
  local binary=$1 launcher=$2
  mkdir -p "$(dirname "$launcher")"
  printf '#!/bin/sh\nexec %s "$@"\n' "${binary@Q}" >"$launcher"
  chmod +x "$launcher"
}

if [ ! -e "$config" ]; then
  if [ -d "$conda/plugins" ] || ! from_registry; then from_conda; fi
  rm -rf "$mirror"
  # conda-forge files the docker provider under another namespace, so match by name alone.
  for provider in kreuzwerker/docker hashicorp/random hashicorp/tls; do
    for binary in "$found"/registry.*/*/"${provider#*/}"/*/*/terraform-provider-*; do
      for registry in registry.terraform.io registry.opentofu.org; do
        write_launcher "$binary" "$mirror/$registry/$provider/${binary#"${binary%/*/*/*}"/}"
      done
    done
  done
  printf 'provider_installation {\n  filesystem_mirror {\n    path = "%s"\n  }\n}\n' "$mirror" >"$config"
fi
echo "$config"
